package commands

import (
	"context"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/value"
	"zksh/internal/zpath"
)

var (
	countValue    = command.Value{Name: "N", Kind: command.Count}
	positiveValue = command.Value{Name: "N", Kind: command.Count, Least: 1}
)

func init() {
	declare(command.Command{
		Name: "tree", Family: command.Trees,
		Summary: "draw a subtree",
		Detail:  "On a terminal, sequential nodes come after their siblings, in the order of their numbers.",
		Flags: []command.Flag{
			{Short: "L", Long: "depth", Takes: countValue, Help: "go at most N levels down"},
			{Short: "v", Long: "values", Help: "show the start of each value"},
			excludeFlag, rateFlag,
		},
		Args:     []command.Arg{command.OptionalPath},
		Examples: []string{"tree /app", "tree -L 1 /", "tree -v /app/flags"},
		Patterns: &command.Patterns{Subtree: always},
		Run:      runTree,
	})
}

// depthScope limits a walk by the --depth flag.
func depthScope(call *command.Call, root string, detail tree.Detail) tree.Scope {
	scope := tree.Scope{Root: root, Detail: detail, Levels: call.Number("depth", -1) + 1}
	if call.Out.Readable() && !call.Writes() {
		scope.Order = zpath.CompareNatural
	}
	return scope
}

func runTree(ctx context.Context, call *command.Call) error {
	scope := depthScope(call, call.Path(0), tree.Stats)
	if call.Has("values") {
		scope.Detail = tree.Values
	}
	if call.Out.Readable() {
		scope.Order = zpath.CompareBySequence
	}
	var indents []string // the indentation for each ancestor except the root
	return withTree(call, func(w *treeWork) error {
		return w.walk(ctx, scope, func(node *tree.Node) error {
			branch := treeBranch{
				Path: node.Path, Depth: node.Depth, Children: int(node.Stat.NumChildren),
				nodeKind:  kindOf(node.Node),
				Ephemeral: node.Ephemeral(), Unreadable: node.Err != nil, cut: node.Depth+1 == scope.Levels,
			}
			if scope.Detail == tree.Values && node.Err == nil {
				branch.encodedValue = new(encodeValue(call, node.Data))
			}
			if node.Depth > 0 {
				connector, indent := "├── ", "│   "
				if node.Last {
					connector, indent = "└── ", "    "
				}
				indents = indents[:node.Depth-1]
				branch.lines = strings.Join(indents, "") + connector
				indents = append(indents, indent)
				branch.linesBelow = strings.Join(indents, "")
			}
			return w.emit(branch, len(branch.lines)+len(node.Path)+len(node.Data))
		})
	})
}

// encodedValue is a value as a JSON record holds it.
type encodedValue struct {
	Data     *string         `json:"data"`
	Encoding output.Encoding `json:"encoding"`
	raw      []byte
}

func encodeValue(call *command.Call, data []byte) encodedValue {
	if !call.Out.JSON {
		return encodedValue{raw: data}
	}
	encoding := output.EncodingFor(data)
	return encodedValue{Data: encoding.Encode(data), Encoding: encoding}
}

type treeBranch struct {
	Path       string `json:"path"`
	Depth      int    `json:"depth"`
	Children   int    `json:"numChildren"`
	Ephemeral  bool   `json:"ephemeral"`
	Unreadable bool   `json:"unreadable,omitempty"`
	nodeKind
	*encodedValue

	// lines lead to the name, and linesBelow to a second row.
	lines, linesBelow string
	cut               bool
}

// Render never cuts a name, since it may be copied. On a terminal, what does not fit after it gets a second row.
func (b treeBranch) Render(page *output.Page) {
	const separator, leastRoom = " = ", 20
	name := b.Path
	if b.Depth > 0 {
		name = zpath.Base(b.Path)
	}
	remark := b.remark()
	if decoded, encoded := value.DecodeName(name); encoded && page.Terminal {
		remark = " (decoded: " + decoded + ")" + remark
	}
	hasValue := b.encodedValue != nil && len(b.raw) > 0
	if hasValue {
		remark += separator
	}
	row := b.lines + name
	brief := func() string {
		if !hasValue {
			return ""
		}
		return page.Brief(b.raw, max(page.Width-output.CellWidth(row+remark), leastRoom))
	}

	page.Put(output.Faint, b.lines).Put(output.Normal, name)
	shown := brief()
	if page.Terminal && remark != "" && output.CellWidth(row+remark+shown) > page.Width {
		page.End()
		row = b.linesBelow + " "
		if b.Children > 0 && !b.cut {
			row = b.linesBelow + "│"
		}
		page.Put(output.Faint, row)
		shown = brief()
	}
	page.Put(output.Faint, remark).Put(output.Accent, shown).End()
}

func (b treeBranch) remark() string {
	switch {
	case b.Unreadable:
		return " (unreadable)"
	case b.Kind != "":
		return " (" + b.nodeKind.String() + ")"
	case b.Ephemeral:
		return " (ephemeral)"
	case b.cut && b.Children > 0:
		return " (" + output.Count(b.Children, "child", "children") + ")"
	}
	return ""
}
