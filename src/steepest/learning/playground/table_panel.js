// The panel that holds the user's own table, and chooses its columns.
import { choiceFor, classesOf, dataOf, inputPlaces, renewedChoice } from "./choice.js";
import { tableInExcerpt, tableInText } from "./columns.js";
import { byId, fill, say, withChosen } from "./dom.js";
import { textOfFile } from "./files.js";

const MOST_CLASSES = 200;
const MOST_CHARACTERS_SHOWN = 2e5; // A text box with more than this is slow.
const MOST_CHARACTERS_KEPT = 4e6; // Firefox keeps 16 MiB beside an address, at two bytes for each.

/** Tells tables apart, so that an address never lends its choice of columns to another table. */
function fingerprint(text) {
  let hash = 0;
  for (let k = 0; k < text.length; k++) hash = (Math.imul(hash, 31) + text.charCodeAt(k)) >>> 0;
  return hash.toString(36);
}

export class TablePanel {
  /** `onData` is called with the `own` points and their `choice`, and with whether the table is a new one. */
  constructor(excerpt, addressBar, onData) {
    this.addressBar = addressBar;
    this.excerpt = excerpt;
    this.excerptId = fingerprint(JSON.stringify(excerpt));
    this.onData = onData;
    this.menus = byId("columns").elements;
    this.table = null;
    this.choice = null;
    this.note = "";
    this.isNew = true;
    this.hasChosen = false;
    this.listen();
    const stored = addressBar.kept.table;
    this.setText(stored?.excerptId === this.excerptId ? stored.text : "");
  }

  listen() {
    byId("pasted").oninput = ({ target }) => this.takeText(target.value);
    byId("file").onchange = ({ target }) => this.takeFile(target.files[0]);
    byId("columns").oninput = ({ target }) => this.attempt(() => this.choose(target));
    byId("show-table").onclick = () => this.attempt(() => this.use(this.choice));
    const hasFiles = (event) => event.dataTransfer.types.includes("Files");
    document.ondragover = (event) => {
      if (hasFiles(event)) event.preventDefault();
    };
    document.ondrop = (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      this.takeFile(event.dataTransfer.files[0]);
    };
  }

  get hasSource() {
    return this.text.trim() !== "" || this.excerpt !== null;
  }

  setText(text) {
    this.text = text;
    this.id = text.trim() ? fingerprint(text) : this.excerptId;
    const inBox = text.length > MOST_CHARACTERS_SHOWN ? "" : text;
    if (byId("pasted").value !== inBox) byId("pasted").value = inBox;
  }

  /** `reading` has what the user said of the decimal mark and the names. */
  read(reading = {}) {
    this.table = null;
    this.reading = reading;
    this.table = this.text.trim() ? tableInText(this.text, reading) : tableInExcerpt(this.excerpt);
  }

  /** Shows what went wrong where the user will see it, and leaves the charts as they were. */
  attempt(work, scrolls = true) {
    try {
      const result = work();
      say(byId("fault"), "");
      return result;
    } catch (error) {
      this.note = "";
      this.complain(error, scrolls);
      return null;
    } finally {
      this.showChoosers();
    }
  }

  complain(error, scrolls = true) {
    say(byId("fault"), error.message);
    if (scrolls) byId("fault").scrollIntoView({ block: "nearest" });
  }

  async takeFile(file) {
    if (!file) return;
    say(byId("read"), "Reading the file…");
    try {
      this.takeText(await textOfFile(file));
    } catch (error) {
      this.complain(error);
      this.showNote();
    }
    byId("file").value = ""; // Otherwise the same file, once mended, could not be chosen again.
  }

  takeText(text) {
    this.setText(text);
    this.isForgotten = text.length > MOST_CHARACTERS_KEPT;
    this.addressBar.keep({ table: this.isForgotten ? null : { text, excerptId: this.excerptId } });
    this.table = null;
    this.attempt(() => this.hasSource && this.useText());
  }

  /** A table with the same columns as the last is taken as a correction of it, and keeps its choices. */
  useText() {
    const { reading } = this;
    this.read();
    const isCorrection = this.outlineOfTable() === this.outline;
    if (isCorrection && this.table.hasNames && reading.decimal) this.read({ decimal: reading.decimal });
    this.hasChosen &&= isCorrection;
    this.use(this.hasChosen ? renewedChoice(this.table, this.choice) : choiceFor(this.table), !isCorrection);
  }

  outlineOfTable() {
    return JSON.stringify(this.table.columns.map(({ name, numbers }) => [name, numbers !== undefined]));
  }

  /** Makes the points. The choice is kept even if it fails, so that the user can change it. */
  settle({ target, inputs, classes }) {
    this.choice = { target, inputs, classes, ...this.reading, table: this.id };
    this.outline = this.outlineOfTable();
    const { data, note } = dataOf(this.table, this.choice);
    this.note = note;
    return { own: data, choice: this.choice };
  }

  use(choice, isNew = false) {
    this.isNew ||= isNew; // A table that is held up by a question is still new once that is answered.
    this.onData(this.settle(choice), this.isNew);
    this.isNew = false;
  }

  /** Gives the points of the table that `steepest play FILE` put in the page, if there is one. */
  openExcerpt() {
    if (!this.excerpt) return null;
    return this.attempt(() => {
      this.read();
      this.isNew = false;
      return this.settle(choiceFor(this.table));
    });
  }

  /** Sets the choosers to those of an address, if that was written for this table. */
  restore(choice) {
    if (!this.hasSource) return;
    const isForThisTable = choice?.table === this.id;
    if (this.table && (!isForThisTable || JSON.stringify(choice) === JSON.stringify(this.choice))) return;
    this.hasChosen = isForThisTable;
    this.isNew = !isForThisTable;
    this.attempt(() => {
      this.read(isForThisTable ? { decimal: choice.decimal, hasNames: choice.hasNames } : {});
      this.settle(isForThisTable ? choice : choiceFor(this.table));
    }, false);
  }

  choose({ name, value, checked }) {
    const { table, choice } = this;
    const { target, inputs, classes } = choice;
    this.hasChosen ||= name !== "decimal" && name !== "hasNames";
    if (name === "decimal") {
      this.read({ ...this.reading, decimal: value || undefined });
      this.use(renewedChoice(this.table, choice));
    } else if (name === "hasNames") {
      this.read({ ...this.reading, hasNames: checked });
      this.use(choiceFor(this.table));
    } else if (name === "target") {
      this.use(choiceFor(table, { target: Number(value), inputs }));
    } else if (name === "kind") {
      this.use(choiceFor(table, { target, inputs, classifies: value === "classes" }));
    } else if (name === "first" || name === "second") {
      this.use({ ...choice, inputs: withChosen(inputs, name === "first" ? 0 : 1, Number(value)) });
    } else {
      const chosen = withChosen(classes, name === "negative" ? 0 : 1, value || null);
      this.use({ ...choice, classes: chosen[1] === null ? [value, this.labelBesides(value)] : chosen });
    }
  }

  labelBesides(label) {
    return classesOf(this.table.columns[this.choice.target]).find((other) => other !== label);
  }

  showChoosers() {
    const { table, choice, menus } = this;
    byId("columns").hidden = !table;
    this.showNote();
    if (!table) return;
    const offer = (name, isShown, choices, chosen) => {
      menus[name].parentElement.hidden = !isShown;
      fill(menus[name], choices, chosen);
    };
    const named = (places) => places.map((j) => [j, table.columns[j].name]);
    const target = table.columns[choice.target];
    const labels = classesOf(target).slice(0, MOST_CLASSES).map((label) => [label, label]);
    const inputs = named(inputPlaces(table, choice.target).sort((a, b) => a - b));
    const kinds = [["numbers", "numbers"], ["classes", "classes"]];
    const marks = [["", "Not chosen"], [".", "A point, as in 0.5"], [",", "A comma, as in 0,5"]];
    const asksMark = [choice.target, ...choice.inputs].some((j) => table.columns[j].asksMark);
    offer("target", true, named([...table.columns.keys()]), choice.target);
    offer("kind", target.numbers && labels.length <= 20, kinds, choice.classes ? "classes" : "numbers");
    offer("first", choice.inputs.length > 0, inputs, choice.inputs[0]);
    offer("second", choice.inputs.length > 1, inputs, choice.inputs[1]);
    offer("positive", choice.classes, labels, choice.classes?.[1]);
    offer("negative", choice.classes, [...(labels.length === 2 ? [] : [["", "the rest"]]), ...labels], choice.classes?.[0] ?? "");
    offer("decimal", asksMark, marks, this.reading.decimal ?? "");
    menus.hasNames.parentElement.hidden = table.hasNames === undefined;
    menus.hasNames.checked = table.hasNames;
  }

  /** Tells the panel what the charts show, so that it never describes a table that is not there. */
  follow(state) {
    this.state = state;
    this.showNote();
  }

  showNote() {
    const isOwn = this.state?.data === "own";
    const isOnShow = isOwn && JSON.stringify(this.state.choice) === JSON.stringify(this.choice);
    const isUsable = this.table !== null && this.note !== "";
    let note = "";
    if (isUsable && isOnShow) note = this.note;
    else if (isUsable) note = "Your table is kept, but the charts now show other points.";
    else if (isOwn && !this.hasSource) note = "The charts show your points. To choose other columns, give the table again.";
    if (isUsable && this.isForgotten) note += " This browser cannot keep the whole table if you reload.";
    say(byId("read"), note);
    byId("show-table").hidden = !isUsable || isOnShow;
    byId("to-charts").hidden = !isUsable || !isOnShow;
  }
}
