import { TicketdError } from "./errors.js";

/** The JSON of a successful reply. Each reader checks its field, since the wrong server may have answered. */
export class Reply {
  readonly #fields: Record<string, unknown>;

  constructor(body: string | object) {
    try {
      this.#fields = { ...(typeof body === "string" ? (JSON.parse(body) as object) : body) };
    } catch {
      throw this.bad("JSON");
    }
  }

  has(field: string): boolean {
    return field in this.#fields;
  }

  text(field: string): string {
    const value = this.#fields[field];
    if (typeof value !== "string") throw this.bad(field);
    return value;
  }

  optionalText(field: string): string | undefined {
    return this.has(field) ? this.text(field) : undefined;
  }

  flag(field: string): boolean | undefined {
    const value = this.#fields[field];
    if (value !== undefined && typeof value !== "boolean") throw this.bad(field);
    return value;
  }

  texts(field: string, count: number): string[] {
    const values = this.#fields[field];
    if (!Array.isArray(values) || values.length !== count || !values.every((value) => typeof value === "string")) {
      throw this.bad(field);
    }
    return values;
  }

  objects(field: string): Reply[] {
    const values = this.#fields[field];
    if (!Array.isArray(values)) throw this.bad(field);
    return values.map((value: object) => new Reply(value));
  }

  integer(field: string): bigint {
    return this.#toInteger(field, this.#fields[field]);
  }

  integers(field: string, count: number): bigint[] {
    return this.texts(field, count).map((text) => this.#toInteger(field, text));
  }

  bad(field: string): TicketdError {
    return new TicketdError("", `the reply is not what a ticketd node sends: its ${field} is missing or wrong`);
  }

  #toInteger(field: string, value: unknown): bigint {
    if (typeof value === "string" ? !/^\d+$/.test(value) : !Number.isSafeInteger(value)) throw this.bad(field);
    return BigInt(value as string | number);
  }
}
