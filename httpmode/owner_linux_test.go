package httpmode

import (
	"net"
	"os"
	"testing"
)

func TestOnlyAnOpenSocketHasAnOwner(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "[::1]"} {
		listener, err := net.Listen("tcp", host+":0")
		if err != nil {
			t.Logf("no %s here: %v", host, err)
			continue
		}
		defer listener.Close()
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		if user := socketOwner(conn.LocalAddr(), listener.Addr()); user != os.Geteuid() {
			t.Errorf("%s: the owner is %d", host, user)
		}
		// A caller who sends a request and hangs up must not pass for root.
		conn.Close()
		if user := socketOwner(conn.LocalAddr(), listener.Addr()); user != unknownUser {
			t.Errorf("%s: the closed socket's owner is %d", host, user)
		}
	}
}

func BenchmarkSocketOwner(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close()
	for b.Loop() {
		socketOwner(conn.LocalAddr(), listener.Addr())
	}
}
