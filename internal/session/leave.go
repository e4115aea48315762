package session

// Leave drops the connection, so that the session moves to another server. It does nothing if there is no other.
func (l *Link) Leave(reason error) {
	if len(l.generation.session.hosts.all()) > 1 {
		l.conn.Drop(reason)
	}
}
