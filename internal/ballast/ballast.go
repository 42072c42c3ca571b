// Package ballast puts off garbage collection while the program starts, when
// the libraries' initialisers would cause four collections. It imports nothing,
// so that it is initialised before them.
package ballast

// The collector counts this as live, though it is never touched and takes no memory.
var ballast = make([]byte, 16<<20) //nolint:unused // It only has to exist.

// Drop lets the collector work as usual.
func Drop() { ballast = nil }
