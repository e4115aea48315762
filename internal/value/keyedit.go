package value

import (
	"bytes"
	"encoding/json"
	"slices"
	"unicode/utf8"
)

// Set returns a stored value with the key replaced or added, and compressed as before. No other byte of the document changes.
// A key that holds a string gets text as a string, any other needs JSON, and a new one gets JSON if text is JSON.
func (k Key) Set(data, text []byte) ([]byte, error) {
	document, packing, err := unpackJSON(data)
	if err != nil {
		return nil, err
	}
	entry, missing := k.find(document)
	if missing != nil && missing.object == nil {
		return nil, missing
	}
	if !utf8.Valid(text) {
		return nil, keyErrorf(BadValue, "the new value of %s is not UTF-8 text", k.text)
	}
	spelled := bytes.Trim(text, jsonSpace)
	if missing != nil {
		if !json.Valid(text) {
			spelled = Marshal(string(text))
		}
		return repack(addMember(document, *missing.object, k.steps[len(k.steps)-1].name, spelled), packing)
	}

	old := entry.value
	switch {
	case old.IsString() && bytes.Equal(old.Text(), text), !old.IsString() && bytes.Equal(old, spelled):
		return data, nil
	case old.IsString():
		spelled = Marshal(string(text))
	case !json.Valid(text) && startsLikeJSON(text):
		return nil, keyErrorf(BadValue, "%s holds %s, so its new value must be JSON: %s", k.text, old.typeName(), SyntaxProblem(text))
	case !json.Valid(text):
		return nil, keyErrorf(BadValue, `%s holds %s, so its new value must be JSON, such as 20, true or '"text"'`, k.text, old.typeName())
	}
	return repack(slices.Concat(document[:entry.Start], spelled, document[entry.End:]), packing)
}

// Delete returns a stored value without the key and its comma, and compressed as before.
func (k Key) Delete(data []byte) ([]byte, error) {
	document, packing, err := unpackJSON(data)
	if err != nil {
		return nil, err
	}
	entry, problem := k.find(document)
	if problem != nil {
		return nil, problem
	}
	before := bytes.TrimRight(document[:entry.keyStart], jsonSpace)
	after := bytes.TrimLeft(document[entry.End:], jsonSpace)
	if previous, isLater := bytes.CutSuffix(before, []byte(",")); isLater {
		before, after = bytes.TrimRight(previous, jsonSpace), document[entry.End:]
	} else if after[0] == ',' {
		before, after = document[:entry.keyStart], bytes.TrimLeft(after[1:], jsonSpace)
	}
	return repack(slices.Concat(before, after), packing)
}

// addMember appends a member to an object, spaced as the last one is.
func addMember(document []byte, object Entry, name string, spelled []byte) []byte {
	var last Entry
	for member := range object.children() {
		last = member
	}
	if last.number == 0 {
		inside := object.Start + 1
		return slices.Concat(document[:inside], Marshal(name), []byte(":"), spelled, document[inside:])
	}
	colon := document[last.keyStart+len(last.key) : last.Start]
	lead := document[len(bytes.TrimRight(document[:last.keyStart], jsonSpace)):last.keyStart]
	if last.number == 1 && len(lead) == 0 && bytes.HasSuffix(colon, []byte(" ")) {
		lead = []byte(" ")
	}
	return slices.Concat(document[:last.End], []byte(","), lead, Marshal(name), colon, spelled, document[last.End:])
}

func repack(document []byte, packing Packing) ([]byte, error) {
	if packing != None && len(document) > MaxUnpacked {
		return nil, keyErrorf(BadValue, "the new value could not be unpacked again: %v", ErrTooLarge)
	}
	return packing.Pack(document), nil
}

func (f Field) typeName() string {
	switch f[0] {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case 't', 'f':
		return "a boolean"
	case 'n':
		return "null"
	}
	return "a number"
}
