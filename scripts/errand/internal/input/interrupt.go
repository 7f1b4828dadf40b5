package input

import (
	"context"
	"io"
	"sync"
)

// Interruptible returns a reader of source whose reads fail once ctx has ended,
// even one that is waiting. source is not touched before the first read.
func Interruptible(ctx context.Context, source io.Reader) io.Reader {
	reader, writer := io.Pipe()
	return &lazyReader{reader, sync.OnceFunc(func() {
		stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
		go func() {
			defer stop()
			_, err := io.Copy(writer, source)
			writer.CloseWithError(err)
		}()
	})}
}

type lazyReader struct {
	source io.Reader
	start  func()
}

func (r *lazyReader) Read(buffer []byte) (int, error) {
	r.start()
	return r.source.Read(buffer)
}
