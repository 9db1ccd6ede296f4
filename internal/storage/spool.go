package storage

import (
	"fmt"
	"io"
	"os"
	"sync"
)

const blockSize = 64 << 10

// A blockPool lends a store's uploads a fixed amount of memory.
type blockPool struct {
	mu   sync.Mutex
	free [][]byte
	// unmade counts the blocks that may still be allocated.
	unmade int64
}

func newBlockPool(bytes int64) *blockPool { return &blockPool{unmade: bytes / blockSize} }

// take returns nil if every block is lent.
func (p *blockPool) take() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.free) - 1; n >= 0 {
		block := p.free[n]
		p.free = p.free[:n]
		return block[:0]
	}
	if p.unmade == 0 {
		return nil
	}
	p.unmade--
	return make([]byte, 0, blockSize)
}

func (p *blockPool) give(blocks [][]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, blocks...)
}

// A spool holds bytes until they are sent: in the pool's blocks while there are
// any, and the rest in a nameless temporary file. Waiting for a block could
// deadlock, since one worker may have many files open that are all short of a part.
type spool struct {
	pool *blockPool

	// mu guards against the HTTP client, which may read on after a failed request.
	mu       sync.Mutex
	blocks   [][]byte
	overflow *os.File
	size     int64
}

func (s *spool) Size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

func (s *spool) append(p []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.overflow == nil && len(p) > 0 {
		if s.size%blockSize == 0 {
			block := s.pool.take()
			if block == nil {
				return s.spill(p)
			}
			s.blocks = append(s.blocks, block)
		}
		last := &s.blocks[len(s.blocks)-1]
		n := min(len(p), blockSize-len(*last))
		*last, p, s.size = append(*last, p[:n]...), p[n:], s.size+int64(n)
	}
	if len(p) == 0 {
		return nil
	}
	return s.spill(p)
}

func (s *spool) spill(p []byte) (err error) {
	if s.overflow == nil {
		if s.overflow, err = os.CreateTemp("", "weir-upload-"); err == nil {
			err = os.Remove(s.overflow.Name())
		}
	}
	if err == nil {
		_, err = s.overflow.Write(p)
	}
	if err != nil {
		return fmt.Errorf("uploads have outgrown their memory, and %w; set TMPDIR to a folder with room, or raise memoryLimit", err)
	}
	s.size += int64(len(p))
	return nil
}

func (s *spool) ReadAt(p []byte, at int64) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	inBlocks := min(s.size, int64(len(s.blocks))*blockSize)
	for n < len(p) && at < inBlocks {
		copied := copy(p[n:], s.blocks[at/blockSize][at%blockSize:])
		n, at = n+copied, at+int64(copied)
	}
	switch {
	case n == len(p):
		return n, nil
	case s.overflow == nil:
		return n, io.EOF
	}
	more, err := s.overflow.ReadAt(p[n:], at-inBlocks)
	return n + more, err
}

// release may be repeated.
func (s *spool) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pool.give(s.blocks)
	if s.overflow != nil {
		_ = s.overflow.Close() // nothing in it is wanted
	}
	s.blocks, s.overflow, s.size = nil, nil, 0
}
