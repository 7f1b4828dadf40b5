package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

type functionProperties struct {
	Code        struct{ S3Key string }
	Environment struct{ Variables map[string]json.RawMessage }
	Role        struct {
		GetAtt []string `json:"Fn::GetAtt"`
	}
	Timeout int
}

// function is one binary under the emulator, with the environment, timeout and role that the template gives it.
type function struct {
	t      *testing.T
	binary string
	env    []string
	role   *role
	log    logBuffer
	// trace is the header that Lambda would give the next invocations.
	trace atomic.Pointer[string]

	// url takes one event at a time. It is empty until the emulator runs.
	url string
	// kill ends the binary as a crash would. The next invocation is a cold start.
	kill func()
}

// newFunction takes the function whose logical id holds name. It sends its segments to daemon.
func (s *stack) newFunction(name, daemon string) *function {
	t := s.t
	f := &function{t: t, binary: binary(t, strings.ToLower(name))}
	for id, p := range properties[functionProperties](t, s.template, functionType) {
		if !strings.Contains(id, name+"Function") {
			continue
		}
		f.role = s.newRole(p.Role.GetAtt[0])
		f.env = []string{
			"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=testing", "AWS_SECRET_ACCESS_KEY=testing", "AWS_REGION=" + region,
			"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
			"AWS_ENDPOINT_URL=" + f.role.url, "AWS_XRAY_DAEMON_ADDRESS=" + daemon, "AWS_LAMBDA_FUNCTION_TIMEOUT=" + strconv.Itoa(p.Timeout),
		}
		for variable, value := range p.Environment.Variables {
			f.env = append(f.env, variable+"="+s.resolve(value))
		}
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("the log of %s:\n%s", name, &f.log)
			}
		})
		return f
	}
	t.Fatalf("the template has no function %s", name)
	return nil
}

// launch starts the emulator, which starts the binary at the first event.
func (f *function) launch() {
	t := f.t
	events, runtimeAPI, pidFile := freeAddress(t), freeAddress(t), filepath.Join(t.TempDir(), "pid")
	// The emulator has no X-Ray, so the trace header is added on the way from it to the binary.
	tracing := newProxy(t, "http://"+runtimeAPI)
	tracing.ModifyResponse = func(reply *http.Response) error {
		if trace := f.trace.Load(); trace != nil {
			reply.Header.Set("Lambda-Runtime-Trace-Id", *trace)
		}
		return nil
	}
	emulator := exec.Command(os.Getenv("ERRAND_TEST_EMULATOR"),
		"--log-level", "error", "--runtime-interface-emulator-address", events, "--runtime-api-address", runtimeAPI,
		"/bin/sh", "-c", `echo $$ >"$0"; AWS_LAMBDA_RUNTIME_API=$1 exec "$2"`,
		pidFile, strings.TrimPrefix(serve(t, tracing), "http://"), f.binary)
	emulator.Env = append([]string{"LAMBDA_TASK_ROOT=" + filepath.Dir(f.binary)}, f.env...)
	stop := start(t, emulator, &f.log)
	f.kill = sync.OnceFunc(func() {
		text, _ := os.ReadFile(pidFile) // There is none before the first event.
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		stop()
		f.url = ""
	})
	t.Cleanup(f.kill)
	await(t, "the emulator to listen", func() bool {
		connection, err := net.Dial("tcp", events)
		return err == nil && connection.Close() == nil
	})
	f.url = "http://" + events + "/2015-03-31/functions/function/invocations"
}

// freeAddress is for the emulator, which cannot report a port of its own choosing.
func freeAddress(t *testing.T) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0")).in(t)
	defer listener.Close()
	return listener.Addr().String()
}

func (f *function) invoke(event []byte) ([]byte, error) {
	if f.url == "" {
		f.launch()
	}
	return post(f.url, event)
}

func post(url string, event []byte) ([]byte, error) {
	response, err := (&http.Client{Timeout: patience}).Post(url, "application/json", bytes.NewReader(event))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || bytes.HasPrefix(body, []byte(`{"error`))) {
		err = fmt.Errorf("the function failed with %s: %s", response.Status, body)
	}
	return body, err
}
