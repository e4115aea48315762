package ensemble

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"zksh/internal/output"
)

// latencyOf is a sum of milliseconds over a count of requests.
func latencyOf(sum, count float64) Metrics {
	return Metrics{"sum_readlatency": sum, "cnt_readlatency": count, "sum_updatelatency": 0, "cnt_updatelatency": 0}
}

func readingAt(second int64, received int64, zxid output.Hex, metrics Metrics, clients ...Client) reading {
	at := time.Unix(second, 0)
	return reading{Server: Server{Stats: &Stats{received: received, Zxid: zxid}, Metrics: metrics, wordsSent: 3}, at: at, clientsAt: at, clients: clients}
}

func parseMetrics(mntr string) Metrics { return metricsOf(settings(mntr, "\t")) }

func wantFigure(t *testing.T, what string, got *float64, want float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is not known, want %v", what, want)
	} else if *got != want {
		t.Errorf("%s = %v, want %v", what, *got, want)
	}
}

func TestLoadComesFromDifferences(t *testing.T) {
	before := readingAt(10, 1000, 0x100000010, latencyOf(500, 1000))
	load := loadBetween(before, readingAt(12, 1203, 0x100000024, latencyOf(1100, 1200)))
	wantFigure(t, "requests, without our own words", load.Requests, 100)
	wantFigure(t, "writes", load.Writes, 10)
	wantFigure(t, "latency", load.Latency, 3)
	if load.Fsync != nil {
		t.Errorf("fsync = %v without a total", *load.Fsync)
	}

	load = loadBetween(before, readingAt(12, 43, 0x200000004, latencyOf(80, 40)))
	wantFigure(t, "requests after a reset", load.Requests, 20)
	wantFigure(t, "writes in a new epoch", load.Writes, 2)
	wantFigure(t, "latency after a reset", load.Latency, 2)

	if load := loadBetween(reading{}, before); !reflect.DeepEqual(load, Load{}) {
		t.Errorf("after a failure: %+v", load)
	}
	if load := loadBetween(before, readingAt(12, 1, 1, nil)); load.Writes != nil || *load.Requests != 0 {
		t.Errorf("after a wipe: %+v", load)
	}
}

func TestClientRatesFollowConnections(t *testing.T) {
	client := func(id int64, address string, requests int64) Client {
		return Client{SessionID: id, Address: address, Requests: requests}
	}
	before := readingAt(10, 0, 0, nil, client(1, "a:1", 100), client(2, "a:2", 100), client(3, "a:3", 100))
	now := readingAt(12, 0, 0, nil, client(1, "a:1", 120), client(2, "a:2", 8), client(3, "a:9", 300), client(4, "a:4", 6))
	loads := clientsBetween(before, now)
	wantFigure(t, "a steady client", loads[0].Rate, 10)
	wantFigure(t, "one whose counter was reset", loads[1].Rate, 4)
	wantFigure(t, "one that reconnected", loads[2].Rate, 150)
	wantFigure(t, "a new one", loads[3].Rate, 3)
	if slices.ContainsFunc(clientsBetween(reading{}, now), func(c Client) bool { return c.Rate != nil }) {
		t.Error("a rate without an earlier list")
	}
}

func TestTotalsOfBothMetricsProviders(t *testing.T) {
	for _, mntr := range []string{"zk_sum_fsynctime\t12\nzk_cnt_fsynctime\t4\n", "zk_fsynctime_sum\t1.2E1\nzk_fsynctime_count\t4.0\n"} {
		if got, known := parseMetrics(mntr).total("fsynctime"); !known || got != (total{12, 4}) {
			t.Errorf("%q gave %v", mntr, got)
		}
	}
}

func TestCountsOfBothMetricsProviders(t *testing.T) {
	for _, mntr := range []string{
		"zk_watch_count\t2\nzk_sum_readlatency\t0\nzk_cnt_readlatency\t0\nzk_cnt_my_app_read_per_namespace\t7\nzk_cnt_x_write_per_namespace\t1\n",
		"zk_watch_count\t2.0\nzk_readlatency_sum\t0.0\nzk_readlatency_count\t0.0\nzk_read_per_namespace_count{key=\"my_app\"}\t7.0\nzk_x\tNaN\n",
	} {
		standIn := standIns(t, "follower", plainLine)[0]
		standIn.mntr.Store(mntr)
		server := examine(t.Context(), configFor(), standIn.addr())
		if watches := server.Stats.Watches; watches == nil || *watches != 2 {
			t.Errorf("%q has the watches %v", mntr, watches)
		}
		if reads := server.Metrics.reads(); len(reads) != 1 || reads["/my_app"] != 7 {
			t.Errorf("%q has the reads %v", mntr, reads)
		}
	}
}

func FuzzParseDump(f *testing.F) {
	const dump = "Global Sessions(1):\n0x9\t30000ms\nSessions with Ephemerals (2):\r\n0xff00000000000001:\r\n\t/app/b \r\n\t/app/a\r\n\t/apple\r\n0x2:\r\nConnections dump:\r\n\tip: /10.0.0.1:1\r\n"
	owned, err := parseDump(dump)
	found := owned.under("/app")
	if id := int64(-0xffffffffffffff); err != nil || len(found.Paths) != 1 || !slices.Equal(found.Paths[id], []string{"/a", "/b "}) || found.outsideChroot[id] != 1 {
		f.Errorf("%+v, %v", found, err)
	}
	f.Add(dump)
	f.Fuzz(func(t *testing.T, text string) {
		owned, _ := parseDump(text)
		for _, paths := range owned.under("/app").Paths {
			if !slices.IsSorted(paths) {
				t.Errorf("not sorted: %q", paths)
			}
		}
	})
}
