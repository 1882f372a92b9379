"""The script of every page. It filters the list of cases, unpacks their details, and keeps the reader's place."""

SCRIPT = r"""
const byId = id => document.getElementById(id);
const text = byId("filter"), state = byId("status"), list = byId("cases"), more = byId("more");
if (list) {
  const later = document.createElement("template");
  later.innerHTML = byId("later")?.textContent ?? "";
  const cases = [...list.children, ...later.content.querySelectorAll(".case")]
    .map(node => ({node, id: node.querySelector("b").textContent}));
  let found = [];

  // A pack is a compressed list of pieces of markup. A row's data-pieces names its own, each as pack.position.
  const packs = [...document.querySelectorAll(".pack")].map(node => ({node}));
  const unpack = pack => {
    if (!pack.pieces) {
      const decoded = atob(pack.node.textContent), bytes = new Uint8Array(decoded.length);
      for (let at = 0; at < bytes.length; at++) bytes[at] = decoded.charCodeAt(at);
      pack.pieces = new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
    }
    return pack.pieces;
  };
  const places = node => node.dataset.pieces?.split(" ").map(place => place.split(".").map(Number)) ?? [];
  const fill = async node => {
    const pieces = await Promise.all(places(node).map(async ([pack, at]) => (await unpack(packs[pack]))[at]));
    if (pieces.length && node.querySelector(".packed")) node.lastChild.innerHTML = pieces.join("");
    // A long text scrolls in its box, so bring the first mark of each into view.
    for (const mark of node.querySelectorAll("pre > mark:first-of-type")) {
      mark.parentNode.scrollTop = mark.offsetTop - mark.parentNode.clientHeight / 3;
    }
  };
  const open = node => {
    node.open = true;
    return fill(node);
  };

  const entities = {amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", "#35": "#", "#58": ":"};
  const plain = markup => markup.replace(/<\/?mark>/g, "").replace(/<[^>]*>/g, " ")
    .replace(/&(#?\w+);/g, (_, name) => entities[name]);
  const folded = content => content.toLowerCase().replace(/\s+/g, " ");
  const terms = typed => [...folded(typed).matchAll(/["\u201c]([^"\u201d]+)["\u201d]?(?= |$)|\S+/g)]
    .map(([word, phrase]) => phrase ?? word);
  let reading, isRead = !packs.length;
  const readPacks = async () => {
    for (const pack of packs) pack.texts = (await unpack(pack)).map(piece => folded(plain(piece)));
    isRead = true;
  };
  // A test of whether a case has this word or phrase. Each piece is searched once, however many cases share it.
  const finder = word => {
    const hits = isRead && packs.map(pack => pack.texts.map(piece => piece.includes(word)));
    return one => (one.content ??= folded(one.node.textContent)).includes(word)
      || (isRead && (one.places ??= places(one.node)).some(([pack, at]) => hits[pack][at]));
  };
  const rank = (one, typed, finders) => {
    if (one.id === typed || !typed) return 0;
    if (one.id.toLowerCase().includes(typed.toLowerCase())) return one.id.length === typed.length ? 1 : 2;
    return finders.every(has => has(one)) ? 3 : -1;
  };
  const show = count => {
    const focused = document.activeElement;
    list.replaceChildren(...found.slice(0, count).map(one => one.node));
    focused?.focus({preventScroll: true});
    more.hidden = count >= found.length;
    const ending = more.hidden ? "shown" : `match, and the first ${count} are shown`;
    const isSearching = text.value.trim() && !isRead;
    byId("shown").textContent = isSearching ? "Searching\u2026" : `${found.length} of ${cases.length} ${ending}`;
  };
  // The ids and the rows are searched at once, and the packs as soon as they have been read.
  const filter = async () => {
    const typed = text.value.trim(), ranks = [[], [], [], []];
    const finders = terms(typed).map(finder);
    for (const one of cases) {
      if (one.node.dataset.marks.includes(state.value)) ranks[rank(one, typed, finders)]?.push(one);
    }
    found = ranks.flat();
    show(500);
    if (typed && !isRead) await (reading ??= readPacks().then(filter));
  };

  // The address has the filter, so that links set it. The history has the place, so that Back returns to it.
  let waiting;
  const remember = () => {
    clearTimeout(waiting);
    const opened = cases.filter(one => one.node.open).map(one => one.id);
    history.replaceState({top: scrollY, rows: list.children.length, opened}, "");
  };
  const rememberSoon = () => {
    clearTimeout(waiting);
    waiting = setTimeout(remember, 200);
  };
  const follow = async () => {
    const given = new URLSearchParams(location.hash.slice(1)), place = history.state;
    clearTimeout(waiting);
    text.value = given.get("q") ?? "";
    state.value = given.get("show") ?? "";
    const named = cases.find(one => one.id === text.value);
    if (named) await open(named.node);
    const searched = filter();
    if (!named) await searched;
    if (text.value && found.length && !place) await open(found[0].node);
    if (place) {
      show(Math.max(500, place.rows));
      await Promise.all(cases.filter(one => place.opened.includes(one.id)).map(one => open(one.node)));
      scrollTo(0, place.top);
    } else if (location.hash) {
      text.scrollIntoView();
      list.querySelector("summary")?.focus({preventScroll: true});
    }
  };
  text.oninput = state.oninput = () => {
    filter();
    history.replaceState(null, "", "#" + new URLSearchParams({q: text.value, show: state.value}));
    remember();
  };
  more.onclick = () => show(list.children.length + 2000);
  list.addEventListener("toggle", event => {
    if (event.target.open) fill(event.target);
    rememberSoon();
  }, true);
  addEventListener("click", event => {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    remember();
    if (link.getAttribute("href").startsWith("#")) {
      event.preventDefault();
      history.pushState(null, "", link.href);
      follow();
    }
  });
  history.scrollRestoration = "manual";
  addEventListener("scroll", rememberSoon);
  addEventListener("popstate", follow);
  addEventListener("pageshow", event => event.persisted && follow());
  follow();
}
"""
