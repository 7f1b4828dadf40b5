package input

import (
	"bytes"
	"os"
)

// maxSpoolMemory is the most bytes that a Spool keeps in memory.
const maxSpoolMemory = 4 << 20

// Spool keeps checked input until it is sent: in memory while it is small, and otherwise in a temporary
// file. So a pipe can be read twice, and what is sent is what was checked. Its zero value is empty.
type Spool struct {
	memory []byte
	file   *os.File
}

func (s *Spool) Write(text []byte) (_ int, err error) {
	if s.file != nil {
		return s.file.Write(text)
	}
	if s.memory = append(s.memory, text...); len(s.memory) <= maxSpoolMemory {
		return len(text), nil
	}
	if s.file, err = os.CreateTemp("", "errand-"); err != nil {
		return 0, err
	}
	// A file without a name is freed when the process ends, even if it is killed.
	if err = os.Remove(s.file.Name()); err == nil {
		_, err = s.file.Write(s.memory)
	}
	s.memory = nil
	return len(text), err
}

// ReadAt implements io.ReaderAt.
func (s *Spool) ReadAt(buffer []byte, offset int64) (int, error) {
	if s.file != nil {
		return s.file.ReadAt(buffer, offset)
	}
	return bytes.NewReader(s.memory).ReadAt(buffer, offset)
}

// Close frees the temporary file, if there is one.
func (s *Spool) Close() {
	if s.file != nil {
		s.file.Close()
	}
}
