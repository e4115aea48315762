package command

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"zksh/internal/datadir"
)

// ParseWhen reads a moment: RFC 3339, a date with or without a time, a time of day, or an age.
// The last two count back from now. Without a zone it is in now's.
func ParseWhen(text string, now time.Time) (time.Time, error) {
	return parseTime(text, now, now.Add(-24*time.Hour), "2026-12-26 03:12, 03:12 or 10m")
}

// parseTime counts an age back from now, and takes a time of day at its first occurrence after dayStart.
// The examples are for a text that is no moment.
func parseTime(text string, now, dayStart time.Time, examples string) (time.Time, error) {
	spelled := strings.ToUpper(strings.Join(strings.Fields(text), "T"))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if moment, err := time.Parse(layout, spelled); err == nil {
			return moment, nil
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if wall, err := time.Parse(layout, spelled); err == nil {
			return inZone(wall, now.Location())
		}
	}
	if day, err := time.ParseInLocation(time.DateOnly, spelled, now.Location()); err == nil {
		return day, nil
	}
	for _, layout := range []string{time.TimeOnly, "15:04"} {
		if clock, err := time.Parse(layout, spelled); err == nil {
			return inZone(nextOnTheWall(clock, dayStart.In(now.Location())), now.Location())
		}
	}
	age, err := ParseAge(strings.TrimSpace(text))
	switch {
	case errors.Is(err, errMonthsOrMinutes):
		return time.Time{}, err
	case err == nil && !isBareNumber(spelled):
		return now.Add(-age), nil
	}
	return time.Time{}, fmt.Errorf("%q is not a moment such as %s", excerpt(text), examples)
}

// onTheWall returns what a clock shows at a moment, as a time in UTC.
func onTheWall(moment time.Time) time.Time {
	_, offset := moment.Zone()
	return moment.UTC().Add(time.Duration(offset) * time.Second)
}

// nextOnTheWall returns the date and time at which a clock next shows a time of day.
func nextOnTheWall(clock, after time.Time) time.Time {
	wall := time.Date(after.Year(), after.Month(), after.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), time.UTC)
	if wall.After(onTheWall(after)) {
		return wall
	}
	return wall.AddDate(0, 0, 1)
}

// inZone returns the moment at which a zone's clocks show a date and time. Where they are reset, there are two or none.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	var moments []time.Time
	for _, days := range []int{-1, 1} {
		_, offset := wall.AddDate(0, 0, days).In(zone).Zone()
		moment := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if onTheWall(moment).Equal(wall) && !slices.ContainsFunc(moments, moment.Equal) {
			moments = append(moments, moment)
		}
	}
	switch len(moments) {
	case 0:
		return time.Time{}, fmt.Errorf("there was no %s here: the clocks were put forward", wall.Format(time.DateTime))
	case 1:
		return moments[0], nil
	}
	return time.Time{}, fmt.Errorf("%s is ambiguous, since the clocks were put back: write %s or %s",
		wall.Format(time.DateTime), moments[0].Format(time.RFC3339), moments[1].Format(time.RFC3339))
}

// ParseMoment reads a WHEN for data files: also a zxid, which ^ may follow, latest, or fuzzy.
// An age counts back from end, and a time of day is the one nearest to it.
func ParseMoment(text string, end time.Time) (datadir.When, error) {
	return ParseMomentAfter(text, end, end.Add(-12*time.Hour))
}

// ParseMomentAfter is ParseMoment for the end of a range. A time of day is the first after the range's start.
func ParseMomentAfter(text string, end, start time.Time) (datadir.When, error) {
	spelled := strings.ToLower(strings.TrimSpace(text))
	if digits, isZxid := strings.CutPrefix(spelled, "0x"); isZxid {
		digits, before := strings.CutSuffix(digits, "^")
		zxid, err := strconv.ParseUint(digits, 16, 63)
		switch {
		case err != nil:
			return datadir.When{}, fmt.Errorf("%q is not a zxid such as 0x1a2 or 0x1a2^", excerpt(text))
		case before:
			return datadir.Before(datadir.Zxid(zxid)), nil
		}
		return datadir.After(datadir.Zxid(zxid)), nil
	}
	switch spelled {
	case "latest":
		return datadir.When{Kind: datadir.Latest}, nil
	case "fuzzy":
		return datadir.When{Kind: datadir.Fuzzy}, nil
	}
	moment, err := parseTime(text, end, start, "2026-12-26 03:12, 03:12, 10m, 0x1a2, 0x1a2^ or latest")
	return datadir.When{Kind: datadir.AtTime, Time: moment}, err
}
