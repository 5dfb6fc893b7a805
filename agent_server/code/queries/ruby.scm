(method name: (_) @name) @function
(singleton_method name: (_) @name) @method
(alias name: (identifier) @name) @function
(class name: (_) @name) @class
(module name: (_) @name) @module
(assignment left: (constant) @name) @constant

(call method: (identifier) @_callee arguments: (_)
  (#any-of? @_callee "require" "require_relative" "autoload")) @import
(comment) @comment
(string_content) @string
