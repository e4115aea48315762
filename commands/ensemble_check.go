package commands

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"zksh/internal/command"
	"zksh/internal/ensemble"
	"zksh/internal/output"
)

// checkStates are the names of a monitoring plugin's statuses.
var checkStates = [...]struct {
	name  string
	style output.Style
}{{"OK", output.Good}, {"WARNING", output.Caution}, {"CRITICAL", output.Bad}}

// measure is one item of performance data: the highest figure of any server.
type measure struct {
	Name  string   `json:"name"`
	Value float64  `json:"value"`
	Unit  string   `json:"unit,omitempty"`
	Limit *float64 `json:"limit,omitempty"`

	server string
}

// thresholds are by the name of their measure.
type thresholds map[string]*float64

func thresholdsOf(call *command.Call) thresholds {
	limits := thresholds{}
	if call.Has("max-lag") {
		limits["lag"] = new(float64(call.Number("max-lag", 0)))
	}
	if call.Has("max-latency") {
		limits["latency"] = new(float64(call.Duration("max-latency")) / float64(time.Millisecond))
	}
	if call.Has("max-queued") {
		limits["queued"] = new(float64(call.Number("max-queued", 0)))
	}
	return limits
}

func checkEnsemble(ctx context.Context, call *command.Call, survey ensemble.Survey) error {
	limits := thresholdsOf(call)
	if limit := limits["lag"]; limit != nil {
		err := askServers(ctx, call, func() { survey.ConfirmLag(ctx, call.Session().Config(), int64(*limit)) })
		if err != nil {
			return err
		}
	}
	verdict, reason := survey.Judge()
	record := checkOf(survey, verdict, reason, limits)
	return printWithStatus(call, record, record.Status)
}

type checkRecord struct {
	Status   int              `json:"status"`
	State    string           `json:"state"`
	Verdict  ensemble.Verdict `json:"verdict"`
	Reason   string           `json:"reason"`
	Measures []measure        `json:"measures"`
}

func checkOf(survey ensemble.Survey, verdict ensemble.Verdict, reason string, limits thresholds) checkRecord {
	record := checkRecord{Verdict: verdict, Status: verdicts[verdict].checkStatus, Measures: measuresOf(survey)}
	var problems []string
	for i := range record.Measures {
		m := &record.Measures[i]
		m.Limit = limits[m.Name]
		if m.Limit != nil && m.Value > *m.Limit {
			problems = append(problems, fmt.Sprintf("%s is %s%s on %s, over %s%[3]s", m.Name, plainNumber(m.Value), m.Unit, m.server, plainNumber(*m.Limit)))
			record.Status = max(record.Status, 1)
		}
	}
	problems = append(problems, string(verdict)+": "+reason)
	for _, server := range survey.Servers {
		if !server.Role.Serves() {
			problems = append(problems, server.Address+" is "+string(server.Role))
		}
	}
	record.State = checkStates[record.Status].name
	record.Reason = strings.Join(problems, "; ")
	return record
}

// measuresOf leaves out what no server has told.
func measuresOf(survey ensemble.Survey) []measure {
	measures := []measure{{Name: "serving", Value: float64(survey.Serving())}}
	if spare, known := survey.Spare(); known {
		measures = append(measures, measure{Name: "spare", Value: float64(spare)})
	}
	highest := map[string]measure{}
	for _, server := range survey.Servers {
		for _, m := range measuresOfServer(server) {
			if earlier, found := highest[m.Name]; !found || m.Value > earlier.Value {
				highest[m.Name] = m
			}
		}
	}
	for _, name := range []string{"lag", "latency", "queued", "connections", "nodes", "watches"} {
		if m, found := highest[name]; found {
			measures = append(measures, m)
		}
	}
	if headroom, known := survey.ZxidHeadroom(); known {
		measures = append(measures, measure{Name: "zxid_headroom", Value: float64(headroom)})
	}
	return measures
}

func measuresOfServer(server ensemble.Server) []measure {
	s := server.Stats
	if s == nil {
		return nil
	}
	measures := []measure{{Name: "latency", Value: s.Latency.Average, Unit: "ms", server: server.Address}}
	counts := map[string]*int64{"lag": s.Lag, "queued": &s.Outstanding, "connections": s.Connections, "nodes": &s.Nodes, "watches": s.Watches}
	for name, count := range counts {
		if count != nil {
			measures = append(measures, measure{Name: name, Value: float64(*count), server: server.Address})
		}
	}
	return measures
}

// Render follows the form that Nagios and its successors read: the state, a text, and after a bar NAME=VALUE;WARNING.
func (c checkRecord) Render(page *output.Page) {
	// Some reasons hold what a server has said.
	reason := strings.NewReplacer("|", "/", "\n", " ").Replace(c.Reason)
	page.Put(checkStates[c.Status].style, "ZOOKEEPER "+c.State).Put(output.Normal, " - "+reason+" |")
	for _, m := range c.Measures {
		item := " " + m.Name + "=" + plainNumber(m.Value) + m.Unit
		if m.Limit != nil {
			item += ";" + plainNumber(*m.Limit)
		}
		page.Put(output.Faint, item)
	}
	page.End()
}

// plainNumber has no exponent, and at most six decimals.
func plainNumber(number float64) string {
	return strconv.FormatFloat(math.Round(number*1e6)/1e6, 'f', -1, 64)
}
