/** True only when the two are the same type. `any` equals nothing else. */
export type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false

/** `typeOf(value).is<T>(true)` compiles only when the value has exactly that type. */
export declare function typeOf<Actual>(value: Actual): { is<Expected>(proof: Same<Actual, Expected>): void }
