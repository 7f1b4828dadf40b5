// Runs before the console in each test. It stops the page's clock, so that a test says when time passes, and counts
// the requests in flight, so that a test can wait until the page has nothing left to do.

(() => {
  const realTimeout = setTimeout.bind(window);
  const realClear = clearTimeout.bind(window);
  const timers = new Map();
  let now = 0;
  let lastID = 0;
  let inFlight = 0;
  let knownHash = location.hash;

  function addTimer(call, ms, repeats) {
    timers.set(--lastID, { call, at: now + ms, every: repeats && ms });
    return lastID;
  }
  performance.now = () => now;
  window.setTimeout = (call, ms) => (ms >= 1000 ? addTimer(call, ms) : realTimeout(call, ms));
  window.setInterval = (call, ms) => addTimer(call, ms, true);
  window.clearTimeout = (id) => timers.delete(id) || realClear(id);

  const realFetch = fetch;
  window.fetch = async (...request) => {
    inFlight++;
    try {
      const response = await realFetch(...request);
      const text = await response.text();
      return Object.assign(response, { text: async () => text });
    } finally {
      inFlight--;
    }
  };

  const realReplace = history.replaceState.bind(history);
  history.replaceState = (...state) => {
    if (state[2]) knownHash = state[2];
    realReplace(...state);
  };
  addEventListener("hashchange", () => {
    knownHash = location.hash;
  });

  const pause = () => new Promise((resolve) => realTimeout(resolve));
  const idle = () => inFlight === 0 && knownHash === location.hash && document.querySelector("main[aria-busy=false]");

  window.driver = {
    /** Moves the clock on by a second. */
    tick() {
      now += 1000;
      for (const [id, timer] of timers) {
        if (timer.at > now) continue;
        if (timer.every) timer.at += timer.every;
        else timers.delete(id);
        timer.call();
      }
    },

    async settle() {
      do await pause();
      while (!idle());
    },

    /** Lets seconds pass. If patient is set, each waits for the replies to its requests. */
    async pass(seconds, patient) {
      for (let i = 0; i < seconds; i++) {
        this.tick();
        await (patient ? this.settle() : pause());
      }
    },

    /** Scrolls to the control with this text, and returns where to click it. An open dialog hides the rest. */
    locate(text) {
      const controls = [...(document.querySelector("dialog") ?? document).querySelectorAll("a, button, summary strong, label")];
      const control = controls.find((one) => (one.getAttribute("aria-label") ?? one.textContent).trim() === text);
      if (!control) throw new Error(`there is no control "${text}"`);
      control.scrollIntoView({ block: "nearest" });
      const box = control.getClientRects()[0];
      return [box.x + box.width / 2, box.y + box.height / 2];
    },

    /** Returns the text of each element that is wider than its box, or reaches past the window's edge. */
    cutOff() {
      const cut = (element) =>
        element.getBoundingClientRect().right > innerWidth + 1 ||
        (getComputedStyle(element).overflowX !== "visible" && element.scrollWidth > element.clientWidth + 1);
      const all = document.querySelectorAll("body :not(input, option, .track, .track *, .plot > div, .uplot, .uplot *)");
      return [...all].filter(cut).map((element) => `${element.tagName} ${element.textContent.slice(0, 40)}`);
    },
  };
})();
