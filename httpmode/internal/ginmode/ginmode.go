// Package ginmode is imported for its effect: it puts gin in release mode before
// gin starts up.
//
// Gin panics in its init on a GIN_MODE that it does not know, such as
// "production", and by default logs to standard output. Go initialises packages in
// the order of their paths, each as soon as its imports are done. This one needs
// only os, so it runs before net/http, which gin waits for. Import nothing else.
package ginmode

import "os"

func init() {
	_ = os.Setenv("GIN_MODE", "release") // fails only on a malformed name
}
