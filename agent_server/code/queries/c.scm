(function_definition declarator: (_) @name) @function
(struct_specifier name: (_) @name body: (_)) @struct
(union_specifier name: (_) @name body: (_)) @union
(enum_specifier name: (_) @name body: (_)) @enum
(type_definition declarator: (_) @name) @type
(preproc_function_def name: (_) @name) @macro
(preproc_def name: (_) @name value: (_)) @macro
(enumerator name: (_) @name) @constant
(declaration
  declarator: [(function_declarator) (pointer_declarator (function_declarator))] @name) @prototype
(translation_unit (declaration declarator: (init_declarator) @name) @variable)

(preproc_include path: (_) @import)
(comment) @comment
(string_content) @string
