// Keyboard handling. A shortcut activates the control that lists it in `aria-keyshortcuts`.

// Safari fires `compositionend` before the final `keydown`, and gives that event a keyCode of 229.
const isComposing = (event) => event.isComposing || event.keyCode === 229;

// On a non-Latin layout, fall back to the physical key in `event.code`.
const getShortcutKey = (event) =>
  (/^[ -~]+$/.test(event.key) ? event.key : event.code.replace("Key", "")).toUpperCase();

function handleTextFieldKey(event) {
  if (event.key === "Escape") event.target.blur();
  if (event.key === "Enter" && !event.shiftKey && event.target.matches("textarea")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
}

function handleShortcut(event) {
  const shortcutKey = getShortcutKey(event);
  if (event.altKey || ((event.ctrlKey || event.metaKey) && shortcutKey !== "Z")) return;
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(shortcutKey)}"]:not([hidden] *)`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else control.click();
}

export function addKeyboardListener() {
  document.addEventListener("keydown", (event) => {
    if (!event.key || isComposing(event)) return;
    if (event.target.matches("input, textarea")) handleTextFieldKey(event);
    else if (!event.repeat) handleShortcut(event);
    else if (event.key === "Enter") event.preventDefault(); // Auto-repeat must not answer successive questions.
  });
}
