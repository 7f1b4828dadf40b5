package console_test

import (
	"strings"
	"testing"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

const (
	script = `<script>document.title='run'</script>`
	image  = `<img src=x onerror=document.title='run'>`
)

func (b *tab) payload(label string) string {
	b.t.Helper()
	return eval[string](b, `document.querySelector("pre[aria-label=%s]").textContent`, label)
}

func TestUsersTextStaysTextAndKeepsEveryDigit(t *testing.T) {
	s := start(t)
	failed := s.failedTask(`{"id":18446744073709551615,"note":"`+script+`","rate":1.0,"10":-0.0,"9":"\"},","__proto__":[[],{}]}`, image)
	b := signedIn(s, "tasks/"+failed.TaskID)
	b.see(image)
	want := `{
  "10": -0.0,
  "9": "\"},",
  "__proto__": [
    [],
    {}
  ],
  "id": 18446744073709551615,
  "note": "` + script + `",
  "rate": 1.0
}`
	if got := b.payload("Data"); got != want {
		t.Errorf("the data is shown as\n%s\nwant\n%s", got, want)
	}
	b.wantCount("main script, main img", 0)
	if title := eval[string](b, "document.title"); title != "charge-card@1 · Errand" {
		t.Errorf("the title is %q", title)
	}
}

func TestTextThatRunsRightToLeftDoesNotReorderWhatIsAroundIt(t *testing.T) {
	s := start(t)
	const item = "{\"a\":\"\u202egnp.exe\",\"שם\":\"שלום\",\"עוד\":[1,2]}"
	id := s.failedTask(item, "cannot open \u202egnp.exe\x1b").TaskID
	pipeline := s.pipeline("balances", "events")
	s.send(pipeline, "שלום", -1)
	b := signedIn(s, "tasks/"+id)
	// On each line, every token must lie to the right of the one before it.
	const disordered = `[...document.querySelectorAll(".json")].flatMap((json) => [...json.children].filter((token) => {
		const [box, before] = [token, token.previousElementSibling].map((element) => element?.getBoundingClientRect());
		return before?.top === box.top && before.right > box.left + 1;
	})).length`
	b.see(`"\u202egnp.exe"`, `cannot open \u202egnp.exe\u001b`)
	b.miss("\u202e")
	b.photograph("right-to-left")
	if n := eval[int](b, disordered); n > 0 {
		t.Errorf("%d tokens of the data are out of order", n)
	}
	b.open("tasks")
	b.miss("\u202e")
	b.open("pipelines/" + pipeline)
	b.await(`key {"account":"שלום"}. It still accepts input`)
	if n := eval[int](b, disordered); n > 0 {
		t.Errorf("%d tokens of the key are out of order", n)
	}
}

// What froze the page was laying out the whole text, so the test bounds what is in the page and needs no stopwatch.
func TestAPayloadOfAMebibyteIsShownInParts(t *testing.T) {
	s := start(t)
	b := signedIn(s, "")
	oneToken, manyTokens := `"`+strings.Repeat("ש😀\\n", task.MaxDataBytes/8-10)+`"`, strings.Repeat("1,", task.MaxDataBytes/2-40)+"1"
	for _, filler := range []string{oneToken, manyTokens} {
		b.open("tasks/" + s.submit("mail", "echo", `["first",`+filler+`,18446744073709551615]`).TaskID)
		b.see(`"first"`, "Part 1 of")
		for _, turn := range []string{"Next", "Next", "End"} {
			b.click(turn)
			const sound = `(({ textContent: text }) => text.isWellFormed() && text.length < 40000)(document.querySelector("main"))`
			if !eval[bool](b, sound) {
				t.Errorf("after %s the page has too much text, or half a character", turn)
			}
		}
		b.see("18446744073709551615 ]")
	}
}

func TestLongNamesAreReadableOnEveryPageAndAtAPhonesWidth(t *testing.T) {
	s := start(t)
	long := strings.Repeat("w", 128)
	request := submission(long, long, `{"`+long+`":"`+long+long+`"}`)
	request.TenantID, request.CorrelationKey = long, &long
	id := s.submitWith(request, client.SubmitOptions{}).TaskID
	claim := s.claim(long)
	must(s.api.StoreSteps(t.Context(), claim.Lease, []task.StepEntry{{Name: long, Signal: long}}))(t)
	s.settle(claim, fatal(long))
	pipeline := s.pipeline(long, "events")
	s.process(pipeline, long, 1)
	pages := append(s.declare(long),
		"overview?by=queue", "tasks?state=failed", "tasks/"+id, "failures", "pipelines"+scope, "pipelines/"+pipeline)

	b := newTab(s, "")
	b.signIn(s.token(task.Grant{Role: task.RoleAdmin, Name: long}).Secret)
	for _, width := range []int64{phoneWidth, desktopWidth} {
		b.resize(width)
		for _, fragment := range pages {
			b.open(fragment)
			if !eval[bool](b, `document.querySelector("main").innerText.includes(%q)`, long) {
				t.Errorf("%.20s does not show the long name", fragment)
			}
			if cut := eval[[]string](b, "driver.cutOff()"); len(cut) > 0 {
				t.Errorf("at a width of %d, %.20s cuts off %q", width, fragment, cut[:min(len(cut), 5)])
			}
		}
	}
}
