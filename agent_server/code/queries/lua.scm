(function_declaration name: (_) @name) @function
(assignment_statement
  (variable_list . name: (_) @name) (expression_list . value: (function_definition))) @function
(field name: (identifier) @name value: (function_definition)) @function

(function_call name: (identifier) @_callee arguments: (arguments . (_) @import)
  (#eq? @_callee "require"))
(comment) @comment
(string_content) @string
