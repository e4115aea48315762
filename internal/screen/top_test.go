package screen

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"zksh/internal/ensemble"
	"zksh/internal/session"
	"zksh/internal/watch"
)

func busyTop(servers, clients int) *topView {
	v := &topView{frame: &frame{height: 24}, monitor: ensemble.Monitor{Session: session.None()}, path: "/app", history: newLoadHistory()}
	v.ephemerals = ephemeralList{at: time.Now(), Ephemerals: ensemble.Ephemerals{Searched: true}}
	v.add(busySample(servers, clients, 0))
	return v
}

// busySample ranks the clients in a ring that starts at busiest.
func busySample(servers, clients, busiest int) ensemble.Sample {
	sample := ensemble.Sample{Time: time.Now(), Elapsed: time.Second, Paths: &watch.Counts{ByPath: map[string]int{}, Complete: true}, Reads: map[string]float64{}}
	for i := range servers {
		sample.Survey.Servers = append(sample.Survey.Servers, ensemble.Server{Address: fmt.Sprintf("zk-%d.zk.example:2181", i), Role: ensemble.Follower, Stats: &ensemble.Stats{}})
		sample.Loads = append(sample.Loads, ensemble.Load{Requests: new(1e6 * float64(i))})
	}
	for i := range clients {
		id := (busiest + i) % clients
		client := ensemble.Client{SessionID: int64(0x100 + id), Address: fmt.Sprintf("10.0.0.%d:%d", id%2, 5000+id)}
		client.Rate = new(float64(clients - i))
		sample.Clients = append(sample.Clients, client)
		sample.Paths.ByPath[fmt.Sprint("/app/\x1b[2J/", id)] = clients - i
		sample.Reads[fmt.Sprint("/\x1b[2J", id)] = float64(clients - i)
	}
	return sample
}

func drawnTop(v *topView, width, height int) string {
	var rows []string
	for _, row := range v.draw(width, height) {
		rows = append(rows, row.String())
	}
	return strings.Join(rows, "\n")
}

func TestTopFitsEverySize(t *testing.T) {
	for _, servers := range []int{1, 5, 15} {
		v := busyTop(servers, 40)
		for _, key := range []keyPress{"s", "end", "tab", "g", "j"} {
			v.press(key)
			for _, width := range []int{1, 10, 30, 80} {
				for _, height := range []int{1, 2, 5, 9, 22} {
					drawn := drawnTop(v, width, height)
					if strings.Contains(drawn, "\x1b") || width == 80 && height == 22 && strings.Count(drawn, "\n") >= height {
						t.Fatalf("%d servers at %dx%d after %s:\n%q", servers, width, height, key, drawn)
					}
				}
			}
		}
	}
}

func TestTopShowsReadsAndADashForAClientThatHasSentNothing(t *testing.T) {
	sample := busySample(1, 1, 0)
	sample.Reads = map[string]float64{"/app": 17, "/kafka": 3.5}
	v := busyTop(1, 1)
	v.add(sample)
	drawn := strings.Join(strings.Fields(drawnTop(v, 80, 22)), " ")
	if !strings.Contains(drawn, "READS/S /app 17.0 /kafka 3.5") || !strings.Contains(drawn, " 0x100 - ") {
		t.Errorf("got %s", drawn)
	}
}

func TestTopSelectionFollowsItsClient(t *testing.T) {
	v := busyTop(3, 40)
	v.press(keyPress("j"))
	v.add(busySample(3, 40, 1)) // the selected client is now the last
	_, selected, _ := strings.Cut(drawnTop(v, 80, 22), "\n>")
	if selected, _, _ = strings.Cut(selected, "\n"); !strings.Contains(selected, "0x100 ") {
		t.Errorf("selected: %q", selected)
	}
	v.add(busySample(3, 0, 0))
	if drawn := drawnTop(v, 80, 22); !strings.Contains(drawn, "Session 0x100") || !strings.Contains(drawn, "no longer connected") {
		t.Errorf("after it has gone:\n%s", drawn)
	}
}

func TestTopCountsWhilePaused(t *testing.T) {
	v := busyTop(1, 2)
	v.press(keyPress(" "))
	before := drawnTop(v, 80, 22)
	v.add(busySample(1, 2, 1))
	if after := drawnTop(v, 80, 22); after != before {
		t.Errorf("the picture moved:\n%s\n%s", before, after)
	}
	v.press(keyPress(" "))
	if drawn := drawnTop(v, 80, 22); !strings.Contains(drawn, "6 in all") {
		t.Errorf("writes were missed:\n%s", drawn)
	}
}
