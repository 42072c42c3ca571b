package httpmode

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gin-gonic/gin"
)

// unknownUser stands for the owner of a connection that the system does not name.
const unknownUser = -1

// KnowsCallers reports whether this system tells which user made a loopback
// connection, as Linux does. Where it does not, a server without a secret
// answers every user, and so must be given no files and no stored history.
func KnowsCallers() bool { return knowsCallers() }

// knowsCallers looks up a connection of our own. It runs once, so that every caller gets the same answer.
var knowsCallers = sync.OnceValue(func() bool {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return false
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return false
	}
	defer conn.Close()
	user := socketOwner(conn.LocalAddr(), conn.RemoteAddr())
	return user != unknownUser && user == os.Geteuid()
})

type callerKey struct{}

// withCaller lets the requests of a connection share one look-up of the user who made it.
func withCaller(ctx context.Context, conn net.Conn) context.Context {
	owner := sync.OnceValue(func() int { return socketOwner(conn.RemoteAddr(), conn.LocalAddr()) })
	return context.WithValue(ctx, callerKey{}, owner)
}

// checkCaller admits only the user who started the server, and root. Others get only /health.
func checkCaller(c *gin.Context) {
	caller := c.Request.Context().Value(callerKey{}).(func() int)
	if user := caller(); user != 0 && user != os.Geteuid() {
		refuseStranger(c, "this server answers only the user who started it",
			"start a server of your own; to share one, "+secretHint)
	}
}

// socketOwner returns the user whose open TCP socket is connected from local to remote.
func socketOwner(local, remote net.Addr) int {
	// Each table has its own form of address. An IPv6 socket can hold an IPv4 address.
	tables := map[string]func(net.IP) net.IP{"/proc/net/tcp": net.IP.To4, "/proc/net/tcp6": net.IP.To16}
	// A table is read in pieces, and a row can be missed while other sockets come and go.
	for range 3 {
		for path, form := range tables {
			// Only Linux has this file.
			table, _ := os.ReadFile(path)
			addresses := tableAddress(local, form) + " " + tableAddress(remote, form)
			if user := ownerInTable(string(table), addresses); user != unknownUser {
				return user
			}
		}
	}
	return unknownUser
}

// ownerInTable finds a pair of addresses in a table of sockets, as proc_net(5) describes it.
func ownerInTable(table, addresses string) int {
	const uidColumn, inodeColumn = 7, 9
	for row := range strings.Lines(table) {
		if !strings.Contains(row, ": "+addresses+" ") {
			continue
		}
		// A socket that its program has closed has no inode, and is listed as root's.
		if columns := strings.Fields(row); len(columns) > inodeColumn && columns[inodeColumn] != "0" {
			if user, err := strconv.Atoi(columns[uidColumn]); err == nil {
				return user
			}
		}
	}
	return unknownUser
}

// tableAddress writes a TCP address as the kernel does.
func tableAddress(address net.Addr, form func(net.IP) net.IP) string {
	tcp := address.(*net.TCPAddr)
	var written strings.Builder
	for word := range slices.Chunk(form(tcp.IP), 4) {
		fmt.Fprintf(&written, "%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", &written, tcp.Port)
}
