(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @class
(type_alias_statement . (type [(identifier) @name (generic_type . (identifier) @name)])) @type
(assignment left: (identifier) @name right: (lambda)) @function
(module (expression_statement (assignment left: (identifier) @name) @variable))

[(import_statement) (import_from_statement)] @import
(call
  function: [(identifier) @_callee (attribute attribute: (identifier) @_callee)]
  arguments: (argument_list . (_) @import)
  (#any-of? @_callee "import_module" "__import__" "importorskip"))
(comment) @comment
(string_content) @string
