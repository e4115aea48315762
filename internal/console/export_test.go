package console

// LimitLines lowers the longest line accepted.
func LimitLines(bytes int) { maxLineBytes = bytes }
