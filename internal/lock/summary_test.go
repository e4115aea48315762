package lock

import "testing"

func TestALabelQuotesTextButNotJSON(t *testing.T) {
	for data, want := range map[string]string{"192.0.2.1": `"192.0.2.1"`, `{"id":"node-1"}`: `{"id":"node-1"}`} {
		var contender Contender
		contender.Data = []byte(data)
		if got := contender.Label(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
