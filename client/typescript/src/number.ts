/** Returns an ID as a `number`. From 2^53 on it throws a `RangeError`, where `Number(id)` would make two IDs one. */
export function toNumber(id: bigint): number {
  const number = Number(id);
  if (!Number.isSafeInteger(number)) throw new RangeError(`the ID ${id} is too large for a number: keep it a bigint`);
  return number;
}
