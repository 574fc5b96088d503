package dashboard

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

// The tests of the real server cover the headers. They can come from no other address.
func TestALoopbackHostIsNotEnough(t *testing.T) {
	for _, c := range []struct {
		peer  string
		minor int
		want  bool
	}{{"127.0.0.1:1", 1, true}, {"[::1]:1", 1, true}, {"192.0.2.1:1", 1, false}, {"[2001:db8::1]:1", 1, false}, {"", 1, false}, {"127.0.0.1:1", 0, false}} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost:4280/", nil)
		if request.RemoteAddr, request.ProtoMinor = c.peer, c.minor; onLoopback(request) != c.want {
			t.Errorf("HTTP/1.%d from %q: on loopback is not %t", c.minor, c.peer, c.want)
		}
	}
}
