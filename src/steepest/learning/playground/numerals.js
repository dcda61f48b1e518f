// One cell of text as a number, in the ways that people write numbers.

const MISSING = /^(|na|n\/a|<na>|nan|null|\?|#[a-z/0]+[!?]?)$/i;
const PLAIN = /^-?\d{1,15}(\.(\d{1,2}|\d{4,}))?$/; // Most cells are like this, and can be read quickly.
const FOOTNOTE = /(\*+|[†‡]|\[\w{1,3}\])$/;
const PARTS = new RegExp(
  String.raw`^(?<sign>[-+]?) ?(?<currency>[A-Z]{0,2}\p{Sc}|%|(?:USD|EUR|GBP|CHF|JPY|INR|Rs\.?|kr\.?)(?= ))? ?` +
    String.raw`(?<laterSign>[-+]?) ?(?<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?<exponent>[eE][-+]?\d+)?(?<lastSign>-?) ?` +
    String.raw`(?<unit>%|\p{Sc}|[\p{L}°][\p{L}/²³.]{0,9}|m[23])?$`,
  "u",
);
// The digits before the decimal mark are in groups of three, or of two as in India, or in none.
const DIGITS = {
  ".": /^(\d*|[1-9]\d{0,2}([,' ])(\d{2,3}\2)*\d{3})(\.\d*)?$/,
  ",": /^(\d*|[1-9]\d{0,2}([.' ])(\d{2,3}\2)*\d{3})(,\d+)?$/,
};

export const isMissing = (cell) => MISSING.test(cell);

/** Word processors and web pages have their own minus signs, spaces, apostrophes and digits. */
function inPlainCharacters(cell) {
  return cell
    .replace(/[\uff01-\uff5e]/g, (wide) => wide.normalize("NFKC"))
    .replace(/[\u2010-\u2014\u2212]/g, "-")
    .replace(/\s/g, " ")
    .replaceAll("’", "'");
}

/**
 * Reads a cell, or gives null if it is not a number. `values` has what it means under each decimal
 * mark that it allows, so that 1,250 has two values and its column must decide between them.
 */
export function numeralIn(cell) {
  if (PLAIN.test(cell)) {
    const value = Number(cell);
    return { cell, digits: cell.replace("-", ""), unit: "", values: cell.includes(".") ? { ".": value } : { ".": value, ",": value } };
  }
  const plain = inPlainCharacters(cell)
    .replace(FOOTNOTE, "")
    .replace(/[.,]-+( ?\p{Sc})?$/u, "$1") // Prices are written 850,- for 850,00.
    .replace(/^(\p{Sc}) *-$/u, (_, currency) => `${currency}0`) // Accounts write a dash for zero.
    .trim();
  const bracketed = /^(\p{Sc} *)?\((.*)\)$/u.exec(plain); // Accounts put a loss in brackets.
  const parts = PARTS.exec((bracketed ? `-${bracketed[1] ?? ""}${bracketed[2]}` : plain).replace(/ +/g, " "))?.groups;
  if (!parts) return null;
  const sign = parts.sign + parts.laterSign + parts.lastSign;
  if (sign.length > 1) return null;
  const unit = [parts.currency, parts.unit].filter(Boolean).join(" ");
  const exponent = Number(parts.exponent?.slice(1) ?? 0) - (unit === "%" ? 2 : 0);
  const values = {};
  for (const [mark, pattern] of Object.entries(DIGITS)) {
    if (!pattern.test(parts.digits)) continue;
    const [whole, fraction = ""] = parts.digits.split(mark);
    values[mark] = Number(`${sign}${whole.replace(/\D/g, "")}.${fraction}e${exponent}`);
  }
  return Object.values(values).some(Number.isFinite) ? { cell, digits: parts.digits, values, unit } : null;
}

export const isNumeral = (cell) => numeralIn(cell) !== null;
