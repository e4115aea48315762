# Completion for zksh in fish. zksh itself finds the words.
function __zksh_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct | string unescape)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    $program __complete $words[2..] "$typed" 2>/dev/null
end
complete -c zksh -f -a '(__zksh_complete)'
