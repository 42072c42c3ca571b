package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// A process with temporary conversations locks a file that has a number in its
// name, and gives each of them a mark with that number. The lock ends with the
// process, however that ends.
const (
	holderSuffix = ".holder-"
	// temporaryMark is the name of the mark of an entry's conversation.
	temporaryMark = `'temporary:' || json_array(owner, kind, name)`
)

// markTemporary leaves the conversation of the newest entry to [Store.ClearEnded].
func (s *Store) markTemporary(c *conn) error {
	if s.path == "" {
		return nil
	}
	if s.holder == nil {
		s.holderID = rand.Int64() //nolint:gosec // It only has to be unique.
		holder := flock.New(fmt.Sprint(s.path, holderSuffix, s.holderID))
		if err := holder.Lock(); err != nil {
			return err
		}
		s.holder = holder
	}
	return c.exec(`REPLACE INTO marks SELECT `+temporaryMark+`, ? FROM entries ORDER BY seq DESC LIMIT 1`, s.holderID)
}

// ClearEnded erases the temporary conversations of processes that have ended.
// If there are none it does not open the store.
func (s *Store) ClearEnded(ctx context.Context) error {
	for _, path := range s.siblings(holderSuffix) {
		id, err := strconv.ParseInt(strings.TrimPrefix(path, s.path+holderSuffix), 10, 64)
		if err != nil || isLocked(path) {
			continue
		}
		ended := false
		_, err = s.erase(ctx, func(c *conn) (int, error) {
			// A new holder locks its file in a transaction, so only now is the answer sure.
			if isLocked(path) {
				return 0, nil
			}
			ended = true
			const marks = ` FROM marks WHERE name GLOB 'temporary:*' AND value = ?1`
			if err := c.exec(`DELETE FROM entries WHERE unlogged AND `+temporaryMark+` IN (SELECT name`+marks+`)`, id); err != nil {
				return 0, err
			}
			return c.change(`DELETE`+marks, id)
		})
		if err != nil {
			return err
		}
		if ended {
			_ = os.Remove(path) // if it stays, the next process tries again
		}
	}
	return nil
}

func isLocked(path string) bool {
	file := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer file.Close()
	free, _ := file.TryRLock()
	return !free
}

// release ends this process's temporary conversations.
func (s *Store) release() error {
	s.connMu <- struct{}{}
	holder := s.holder
	s.holder = nil
	<-s.connMu
	if holder == nil {
		return nil
	}
	if err := holder.Close(); err != nil {
		return err
	}
	return s.ClearEnded(context.Background())
}

// siblings lists the files whose name starts with the store's and a suffix.
func (s *Store) siblings(suffix string) (paths []string) {
	dir, name := filepath.Split(s.path)
	files, _ := os.ReadDir(dir) // a store in memory, or a new one, has no folder
	for _, file := range files {
		if strings.HasPrefix(file.Name(), name+suffix) {
			paths = append(paths, dir+file.Name())
		}
	}
	return paths
}
