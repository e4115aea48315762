package quota

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Key names a figure of a Track.
type Key string

const (
	Count     Key = "count"
	Bytes     Key = "bytes"
	HardCount Key = "countHardLimit"
	HardBytes Key = "byteHardLimit"
)

// Unlimited is the value of a limit that is not set.
const Unlimited = -1

// Track is the value of a limits node or a usage node. Keys of newer servers are kept as they are.
type Track map[Key]int64

func parseTrack(data []byte) (Track, error) {
	track := Track{}
	for pair := range strings.FieldsFuncSeq(string(data), func(r rune) bool { return r == ',' || r == ';' }) {
		key, text, _ := strings.Cut(pair, "=")
		number, err := strconv.ParseInt(strings.TrimSuffix(text, "="), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%.40q is not NAME=NUMBER", pair)
		}
		track[Key(key)] = number
	}
	return track, nil
}

// Get returns a figure, or Unlimited if there is none.
func (t Track) Get(key Key) int64 {
	if number, found := t[key]; found {
		return number
	}
	return Unlimited
}

// String is the stored form. Its stray "=" makes servers before 3.7 pass over what follows.
func (t Track) String() string {
	text, separator := fmt.Sprintf("%s=%d,%s=%d", Count, t.Get(Count), Bytes, t.Get(Bytes)), "=;"
	for _, key := range slices.Sorted(maps.Keys(t)) {
		if key != Count && key != Bytes {
			text += fmt.Sprintf("%s%s=%d", separator, key, t[key])
			separator = ";"
		}
	}
	return text
}
