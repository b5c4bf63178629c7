// What the client throws. `code` is stable, for programs; `message` names the field and the fix, for people.

export class TidingsError extends Error {
  constructor({ status, code, detail }, { cause, ...more } = {}) {
    super(detail, cause && { cause });
    Object.assign(this, { name: new.target.name, status, code, ...more });
  }
}

/** No answer came from Tidings. A send may have been taken, so repeat it with `idempotencyKey`. */
export class Unreachable extends TidingsError {
  constructor(detail, { status = 502, ...more }) {
    super({ status, code: "unreachable", detail }, more);
  }
}

/** A batch failed after part of it was answered. `results` has null for each item with no answer. */
export class BatchInterrupted extends TidingsError {
  constructor(results, cause) {
    const detail = `The batch stopped with ${results.filter(Boolean).length} of ${results.length} answered.`;
    super({ status: 502, code: "batch_interrupted", detail: `${detail} ${cause.message}` }, { cause, results });
  }
}

export const invalid = (detail) => new TidingsError({ status: 422, code: "invalid", detail });
export const unauthorized = (detail) => new TidingsError({ status: 401, code: "unauthorized", detail });
