package console

import (
	"bytes"
	"unicode/utf8"
)

// keyCode is the name under which a window passes a key on.
type keyCode string

const (
	keyUnknown      keyCode = ""
	keyText         keyCode = "text"
	keyEnter        keyCode = "enter"
	keyTab          keyCode = "tab"
	keyBackTab      keyCode = "shift+tab"
	keyEscape       keyCode = "esc"
	keyUp           keyCode = "up"
	keyDown         keyCode = "down"
	keyLeft         keyCode = "left"
	keyRight        keyCode = "right"
	keyWordLeft     keyCode = "alt+b"
	keyWordRight    keyCode = "alt+f"
	keyHome         keyCode = "home"
	keyEnd          keyCode = "end"
	keyPageUp       keyCode = "pgup"
	keyPageDown     keyCode = "pgdown"
	keyBackspace    keyCode = "backspace"
	keyDelete       keyCode = "delete"
	keyDeleteOrEOF  keyCode = "ctrl+d"
	keyCutToStart   keyCode = "ctrl+u"
	keyCutToEnd     keyCode = "ctrl+k"
	keyCutArgument  keyCode = "ctrl+w"
	keyCutWordLeft  keyCode = "alt+backspace"
	keyCutWordRight keyCode = "alt+d"
	keyYank         keyCode = "ctrl+y"
	keyLastWord     keyCode = "alt+."
	keyUndo         keyCode = "ctrl+_"
	keyEditor       keyCode = "ctrl+x ctrl+e"
	keySearch       keyCode = "ctrl+r"
	keyAbort        keyCode = "ctrl+g"
	keyClearScreen  keyCode = "ctrl+l"
	keyInterrupt    keyCode = "ctrl+c"
	keySuspend      keyCode = "ctrl+z"
)

// key is one key press or one run of text.
type key struct {
	code keyCode
	text string
	// paste numbers the bracketed paste that the key came in; 0 means typed.
	paste int
}

const (
	ctrlE      = 0x05
	ctrlX      = 0x18
	escape     = 0x1b
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
	// maxSequenceBytes bounds the wait for the end of an escape sequence.
	maxSequenceBytes = 64
)

var keyCodes = map[string]keyCode{
	"\t": keyTab, "\x1b[Z": keyBackTab, "\x1b": keyEscape,
	"\x10": keyUp, "\x1b[A": keyUp, "\x1bOA": keyUp,
	"\x0e": keyDown, "\x1b[B": keyDown, "\x1bOB": keyDown,
	"\x06": keyRight, "\x1b[C": keyRight, "\x1bOC": keyRight,
	"\x02": keyLeft, "\x1b[D": keyLeft, "\x1bOD": keyLeft,
	"\x1bb": keyWordLeft, "\x1b[1;5D": keyWordLeft, "\x1b[1;3D": keyWordLeft, "\x1b[5D": keyWordLeft, "\x1bOd": keyWordLeft,
	"\x1bf": keyWordRight, "\x1b[1;5C": keyWordRight, "\x1b[1;3C": keyWordRight, "\x1b[5C": keyWordRight, "\x1bOc": keyWordRight,
	"\x01": keyHome, "\x1b[H": keyHome, "\x1bOH": keyHome, "\x1b[1~": keyHome, "\x1b[7~": keyHome,
	"\x05": keyEnd, "\x1b[F": keyEnd, "\x1bOF": keyEnd, "\x1b[4~": keyEnd, "\x1b[8~": keyEnd,
	"\x1b[5~": keyPageUp, "\x1b[6~": keyPageDown,
	"\x7f": keyBackspace, "\x08": keyBackspace, "\x1b[3~": keyDelete, "\x04": keyDeleteOrEOF,
	"\x15": keyCutToStart, "\x0b": keyCutToEnd, "\x17": keyCutArgument,
	"\x1b\x7f": keyCutWordLeft, "\x1bd": keyCutWordRight,
	"\x19": keyYank, "\x1b.": keyLastWord, "\x1b_": keyLastWord, "\x1f": keyUndo,
	"\x12": keySearch, "\x07": keyAbort, "\x0c": keyClearScreen,
	"\x03": keyInterrupt, "\x1a": keySuspend,
}

// tokenizer cuts terminal input into keys, however the reads split it.
type tokenizer struct {
	held []byte // the start of a rune or a sequence
	// previous is the first byte of the key before.
	previous byte
	pasting  bool
	pastes   int
}

// feed returns the keys that input completes. Unknown sequences are dropped.
func (t *tokenizer) feed(input []byte) []key {
	rest := append(t.held, input...)
	var keys []key
	for len(rest) > 0 {
		next, length := t.cut(rest)
		if length == 0 {
			break
		}
		t.previous = rest[0]
		rest = rest[length:]
		if t.pasting {
			next.paste = t.pastes
		}
		if next.code != keyUnknown {
			keys = append(keys, next)
		}
	}
	t.held = bytes.Clone(rest)
	return keys
}

// hasIncompleteKey reports whether input has stopped inside a key, so that a pause must be timed.
func (t *tokenizer) hasIncompleteKey() bool {
	return len(t.held) > 0 && !t.pasting
}

// pause decides what held bytes were, now that no more follow.
func (t *tokenizer) pause() []key {
	if !t.hasIncompleteKey() {
		return nil
	}
	held := string(t.held)
	t.held = nil
	t.previous = 0
	switch {
	case held[0] != escape:
		return []key{{code: keyText, text: held}}
	case len(held) == 1:
		return []key{{code: keyEscape}}
	}
	return nil
}

// cut returns the first key and its length, which is 0 if it is incomplete.
func (t *tokenizer) cut(input []byte) (key, int) {
	first := input[0]
	switch {
	case first == '\n' && t.previous == '\r':
		return key{}, 1
	case first == '\r' || first == '\n':
		return key{code: keyEnter}, 1
	case t.pasting:
		return t.cutPasted(input)
	case first == ctrlE && t.previous == ctrlX:
		return key{code: keyEditor}, 1
	case first == escape:
		length := sequenceLength(input)
		if string(input[:length]) == pasteStart {
			t.pasting = true
			t.pastes++
		}
		return key{code: keyCodes[string(input[:length])]}, length
	case isControl(rune(first)):
		return key{code: keyCodes[string(input[:1])]}, 1
	}
	return cutText(input, bytes.IndexFunc(input, isControl))
}

func (t *tokenizer) cutPasted(input []byte) (key, int) {
	switch {
	case bytes.HasPrefix(input, []byte(pasteEnd)):
		t.pasting = false
		return key{}, len(pasteEnd)
	case bytes.HasPrefix([]byte(pasteEnd), input):
		return key{}, 0
	case input[0] == escape:
		return cutText(input, 1)
	}
	return cutText(input, bytes.IndexAny(input, "\r\n\x1b"))
}

// cutText takes input up to end or, if that is negative, all its whole runes.
func cutText(input []byte, end int) (key, int) {
	if end < 0 {
		end = max(0, len(input)-utf8.UTFMax)
		for end < len(input) && utf8.FullRune(input[end:]) {
			end++
		}
	}
	return key{code: keyText, text: string(input[:end])}, end
}

// sequenceLength measures the escape sequence that starts input; 0 means incomplete.
// A control character ends a broken sequence and stays a key of its own.
func sequenceLength(input []byte) int {
	switch {
	case !utf8.FullRune(input[1:]):
		return 0
	case input[1] < ' ':
		return 1
	case input[1] != '[' && input[1] != 'O':
		_, length := utf8.DecodeRune(input[1:])
		return 1 + length
	}
	for i := 2; i < len(input); i++ {
		b := input[i]
		switch {
		case b < ' ' || b > '~' || i == maxSequenceBytes:
			return i
		case b >= '@':
			return i + 1
		}
	}
	return 0
}

func isControl(r rune) bool {
	return r < ' ' || r == 0x7f
}
