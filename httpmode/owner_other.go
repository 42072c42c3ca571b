//go:build !linux

package httpmode

import (
	"errors"
	"net/netip"
)

func askKernel(_, _ netip.AddrPort) (user int, err error) { return unknownUser, errors.ErrUnsupported }
