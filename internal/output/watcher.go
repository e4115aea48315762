package output

// Watcher is an event as zkCli prints it.
type Watcher struct {
	Type string `json:"type"` // such as NodeDataChanged
	Path string `json:"path"`
}

func (w Watcher) Render(page *Page) {
	page.Block("\nWATCHER::\n\nWatchedEvent state:SyncConnected type:" + w.Type + " path:" + w.Path)
}
