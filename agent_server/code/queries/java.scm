(class_declaration name: (_) @name) @class
(record_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(annotation_type_declaration name: (_) @name) @interface
(enum_declaration name: (_) @name) @enum
(method_declaration name: (_) @name) @method
(constructor_declaration name: (_) @name) @method
(annotation_type_element_declaration name: (_) @name) @method
(field_declaration (modifiers "static" "final") declarator: (_ name: (_) @name)) @constant
(enum_constant name: (_) @name) @constant

(import_declaration) @import
(package_declaration [(identifier) (scoped_identifier)] @package)
[(line_comment) (block_comment)] @comment
[(string_fragment) (multiline_string_fragment)] @string
