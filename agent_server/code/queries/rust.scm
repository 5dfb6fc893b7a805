(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(struct_item name: (_) @name) @struct
(union_item name: (_) @name) @union
(enum_item name: (_) @name) @enum
(trait_item name: (_) @name) @trait
(type_item name: (_) @name) @type
(associated_type name: (_) @name) @type
(impl_item type: (_) @name) @impl
(mod_item name: (_) @name body: (_)) @module
(macro_definition name: (_) @name) @macro
(const_item name: (_) @name) @constant
(static_item name: (_) @name) @variable
(source_file (macro_invocation (token_tree . "{" "}" .) @items))
(declaration_list (macro_invocation (token_tree . "{" "}" .) @items))

(use_declaration argument: (_) @import)
(mod_item !body) @import
(extern_crate_declaration name: (_) @import)
[(line_comment) (block_comment)] @comment
(string_content) @string
