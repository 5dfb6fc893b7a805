(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @class
(method_definition name: (_) @name) @method
(variable_declarator name: (identifier) @name
  value: [(arrow_function) (function_expression) (generator_function)]) @function
(variable_declarator name: (identifier) @name value: (class)) @class
(assignment_expression left: (member_expression) @name
  right: [(arrow_function) (function_expression)]) @function
(pair key: (property_identifier) @name value: (function_expression)) @method
(class_body (_ . [(property_identifier) (private_property_identifier)] @name
  value: [(arrow_function) (function_expression)]) @method)
(function_expression name: (_) @name) @function
(class name: (_) @name) @class
(program [(lexical_declaration (variable_declarator name: (identifier) @name) @variable)
          (variable_declaration (variable_declarator name: (identifier) @name) @variable)])
(export_statement (_ (variable_declarator name: (identifier) @name) @variable))

(import_statement source: (_) @import)
(export_statement source: (_) @import)
(call_expression function: (import) arguments: (arguments . (_) @import))
(call_expression function: (identifier) @_callee arguments: (arguments . (_) @import)
  (#eq? @_callee "require"))
(comment) @comment
(string_fragment) @string
