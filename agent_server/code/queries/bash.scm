(function_definition name: (_) @name) @function

(command name: (command_name) @_callee . argument: (_) @import (#any-of? @_callee "source" "."))
(comment) @comment
(string_content) @string
