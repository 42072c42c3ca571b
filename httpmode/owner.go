package httpmode

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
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

// socketOwner returns the user whose open socket is connected from local to remote.
func socketOwner(local, remote net.Addr) int {
	from, fromErr := netip.ParseAddrPort(local.String())
	to, toErr := netip.ParseAddrPort(remote.String())
	if fromErr != nil || toErr != nil {
		return unknownUser
	}
	// A table is read in pieces, and a row can be missed while other sockets come and go.
	for range 3 {
		for _, ipv6 := range []bool{false, true} {
			path := "/proc/net/tcp"
			if ipv6 {
				path += "6"
			}
			table, _ := os.ReadFile(path) // Only Linux has this file.
			addresses := tableAddress(from, ipv6) + " " + tableAddress(to, ipv6)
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

// tableAddress writes an address as the kernel does. An IPv6 socket can hold an IPv4 address.
func tableAddress(address netip.AddrPort, ipv6 bool) string {
	ip := address.Addr().AsSlice()
	if ipv6 {
		ip = netip.AddrFrom16(address.Addr().As16()).AsSlice()
	}
	var written strings.Builder
	for word := range slices.Chunk(ip, 4) {
		fmt.Fprintf(&written, "%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", &written, address.Port())
}
