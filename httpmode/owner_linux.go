package httpmode

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// The messages of sock_diag(7).
type (
	socketID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                uint64
	}
	socketQuery struct {
		Header                 unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		ID                     socketID
	}
	socketAnswer struct {
		Header      unix.NlMsghdr
		_           [4]byte
		ID          socketID
		_           [3]uint32
		User, Inode uint32
	}
)

// askKernel looks up one socket. Reading the table of all takes 8 ms, and far longer under load.
// Some kernels and sandboxes refuse.
func askKernel(local, remote netip.AddrPort) (user int, err error) {
	const anyCookie = ^uint64(0)
	query := socketQuery{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, ID: socketID{Cookie: anyCookie}}
	query.Header = unix.NlMsghdr{Len: uint32(binary.Size(query)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if local.Addr().Is4() {
		query.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(query.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(query.ID.RemotePort[:], remote.Port())
	copy(query.ID.Local[:], local.Addr().AsSlice())
	copy(query.ID.Remote[:], remote.Addr().AsSlice())

	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return unknownUser, err
	}
	defer unix.Close(kernel)
	message, _ := binary.Append(nil, binary.NativeEndian, query) // its size is fixed
	if _, err := unix.Write(kernel, message); err != nil {
		return unknownUser, err
	}
	var answer socketAnswer
	message = make([]byte, binary.Size(answer))
	if _, err := unix.Read(kernel, message); err != nil {
		return unknownUser, err
	}
	_, _ = binary.Decode(message, binary.NativeEndian, &answer)
	// With no such connection the kernel may name a listener, and a closed socket is listed as root's.
	if answer.Header.Type != unix.SOCK_DIAG_BY_FAMILY || answer.ID.RemotePort != query.ID.RemotePort || answer.Inode == 0 {
		return unknownUser, errors.New("no such socket")
	}
	return int(answer.User), nil
}
