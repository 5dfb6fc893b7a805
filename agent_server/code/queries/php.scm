(function_definition name: (_) @name) @function
(method_declaration name: (_) @name) @method
(class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(trait_declaration name: (_) @name) @trait
(enum_declaration name: (_) @name) @enum
(const_element . (name) @name) @constant

(namespace_use_declaration) @import
[(require_expression) (require_once_expression)
 (include_expression) (include_once_expression)] @import
(namespace_definition name: (_) @package)
(comment) @comment
(string_content) @string
