# Completion for zksh in bash. zksh itself finds the words, and quotes them.
_zksh() {
	local reply
	COMPREPLY=()
	while IFS= read -r reply; do
		COMPREPLY+=("$reply")
	done < <("${1/#\~\//$HOME/}" __complete-line "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
}
complete -o nospace -F _zksh zksh
