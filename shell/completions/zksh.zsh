#compdef zksh
# Completion for zksh in zsh. zksh itself finds the words.
_zksh() {
	local reply word
	local -a open closed labels
	for reply in ${(f)"$(${(Q)words[1]/#\~\//$HOME/} __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"}; do
		word=${reply%%$'\t'*}
		if [[ $word == */ ]]; then
			open+=("$word")
		else
			closed+=("$word")
			labels+=("${${word//\\/\\\\}//:/\\:}${${reply#"$word"}/$'\t'/:}")
		fi
	done
	compadd -S '' -a open
	(( $#closed )) && _describe zksh labels
	(( $#open + $#closed ))
}
if [[ $funcstack[1] == _zksh ]]; then
	_zksh "$@"
else
	compdef _zksh zksh
fi
