package lock

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"zksh/internal/output"
	"zksh/internal/value"
)

// labelWidth is how much of a value names its contender in a sentence.
const labelWidth = 60

// Label names a contender in a sentence. It prefers the value, where programs say who they are.
func (c Contender) Label() string {
	switch {
	case c.Summary() != "":
		return value.Brief([]byte(c.Summary()), labelWidth)
	case value.IsJSON(c.Data):
		return value.Brief(c.Data, labelWidth)
	case len(c.Data) > 0:
		return value.BriefStored(c.Data, labelWidth)
	case c.Session() != 0:
		return "session " + output.Hex(c.Session()).String()
	}
	return value.Escape(c.Name)
}

// FullLabel adds the session, since many programs write the same value in every process.
func (c Contender) FullLabel() string {
	if len(c.Data) == 0 || c.Session() == 0 {
		return c.Label()
	}
	return fmt.Sprintf("%s (session %v)", c.Label(), output.Hex(c.Session()))
}

// Summary returns what an operator wants from a value whose format we know: Hive's query,
// or the name of Hadoop's active member. For any other value it returns "".
func (c Contender) Summary() string {
	switch c.Recipe {
	case Hive:
		// ID:TIME:MODE:QUERY:ADDRESS. Hive removes the colons from the query.
		if fields := strings.SplitN(string(c.Data), ":", 5); len(fields) >= 4 {
			return fields[3]
		}
	case HadoopElector:
		return hadoopMember(c.Data)
	}
	return ""
}

// hadoopMember reads the protobuf message of HDFS (service, id, host, port) or YARN (cluster, id).
func hadoopMember(message []byte) (member string) {
	const idField, hostField, portField = 2, 3, 4
	for len(message) > 0 {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return ""
		}
		content := message[protowire.SizeTag(number):length]
		text, _ := protowire.ConsumeString(content)
		port, _ := protowire.ConsumeVarint(content)
		switch {
		case number == idField && kind == protowire.BytesType:
			member = text
		case number == hostField && kind == protowire.BytesType:
			member += " at " + text
		case number == portField && kind == protowire.VarintType:
			member += fmt.Sprintf(":%d", port)
		}
		message = message[length:]
	}
	return member
}
