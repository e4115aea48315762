package shell

import (
	"strings"
	"unicode"

	"zksh/internal/command"
)

// completeForBash takes the line up to the cursor, since bash's own words break at every
// colon, and returns quoted replacements for replaced, the end of that line.
func (s *shell) completeForBash(line, replaced string) []string {
	words, _ := splitLikeBash(line)
	before, quote := splitLikeBash(strings.TrimSuffix(line, replaced))
	if len(words) < 2 {
		return nil
	}
	var found []command.Choice
	if previous := words[len(words)-2]; strings.HasSuffix(previous, ">") || previous == "<" {
		found = s.offerValues(command.Value{Kind: command.File}, words[len(words)-1])
	} else {
		found = s.offers(words[1:])
	}
	var replies []string
	for _, o := range found {
		rest, fits := strings.CutPrefix(o.Word, before[len(before)-1])
		if !fits {
			continue
		}
		reply := quoteForBash(rest, quote)
		if len(found) == 1 && quote == 0 && !strings.HasSuffix(rest, "/") {
			reply += " "
		}
		replies = append(replies, reply)
	}
	return replies
}

// splitLikeBash undoes quoting and expands nothing. The last word, which may be
// empty, is the one at the end of the line; quote is the one still open there, or 0.
func splitLikeBash(line string) (words []string, quote rune) {
	var word strings.Builder
	begun, escaped := false, false
	for _, r := range line {
		switch {
		case escaped:
			escaped = false
			if quote == '"' && !strings.ContainsRune("$`\"\\", r) {
				word.WriteByte('\\')
			}
			word.WriteRune(r)
		case r == '\\' && quote != '\'':
			escaped = true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			quote = r
		case quote == 0 && (r == ' ' || r == '\t' || r == '\n'):
			if begun {
				words = append(words, word.String())
			}
			word.Reset()
			begun = false
			continue
		default:
			word.WriteRune(r)
		}
		begun = true
	}
	return append(words, word.String()), quote
}

// quoteForBash spells text for a place inside the given quote, or outside any for 0.
func quoteForBash(text string, quote rune) string {
	switch quote {
	case '\'':
		return strings.ReplaceAll(text, "'", `'\''`)
	case '"':
		return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`", "!", `"\!"`).Replace(text)
	}
	var quoted strings.Builder
	for i, r := range text {
		home := i == 0 && strings.HasPrefix(text, "~/")
		if r <= unicode.MaxASCII && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-+,%", r) && !home {
			quoted.WriteByte('\\')
		}
		quoted.WriteRune(r)
	}
	return quoted.String()
}
