// The text of a file that was chosen or dropped.

const MOST_BYTES = 2e7;

/** Excel saves text as UTF-16 or in a Windows code page, as well as in UTF-8. */
function decoded(bytes) {
  const decode = (encoding, fatal = false) => new window.TextDecoder(encoding, { fatal }).decode(bytes);
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return decode("utf-16le");
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return decode("utf-16be");
  try {
    return decode("utf-8", true);
  } catch {
    return decode("windows-1252");
  }
}

export async function textOfFile(file) {
  const otherWay = "Give it to the command “steepest play FILE” instead";
  if (file.size > MOST_BYTES) throw new Error(`That file is over 20 MB. ${otherWay}.`);
  const text = decoded(new Uint8Array(await file.arrayBuffer()));
  if (text.includes("\0")) throw new Error(`That file is not plain text. ${otherWay}, or copy its cells and paste them here.`);
  return text;
}
