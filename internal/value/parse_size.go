package value

import (
	"strconv"
	"strings"
)

// ParseSize reads a number of bytes such as 150, 1.5k or 4MiB, in any letter case.
// It may also be hexadecimal, as ZooKeeper's own manual writes jute.maxbuffer.
func ParseSize(text string) (bytes float64, ok bool) {
	number := strings.ToLower(text)
	if digits, isHex := strings.CutPrefix(number, "0x"); isHex {
		whole, err := strconv.ParseUint(digits, 16, 64)
		return float64(whole), err == nil
	}
	number = strings.TrimSuffix(strings.TrimSuffix(number, "b"), "i")
	unit := 1.0
	if rest, found := strings.CutSuffix(number, "k"); found {
		number, unit = rest, 1<<10
	} else if rest, found := strings.CutSuffix(number, "m"); found {
		number, unit = rest, 1<<20
	}
	amount, err := strconv.ParseFloat(number, 64)
	onlyDigits := strings.Trim(number, "0123456789.") == ""
	return amount * unit, err == nil && onlyDigits
}
