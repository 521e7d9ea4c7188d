// The types of option `fields`.
import type { AnyObject } from '../api/objects.js'

/** `NoInfer`, for compilers before 5.4. */
export type Uninferred<T> = [T][T extends unknown ? 0 : never]

type IsAmong<T, Others> = Others extends unknown
  ? (<G>() => G extends T ? 1 : 2) extends <G>() => G extends Others ? 1 : 2
    ? true
    : never
  : never

/** Every list of keys that leads somewhere in a `T`. Inside a type that holds itself, any list will do. */
type KeysIn<T, Above = never> = unknown extends T
  ? string[]
  : T extends Date
    ? []
    : T extends object
      ? true extends IsAmong<T, Above>
        ? string[]
        : T extends readonly (infer Element)[]
          ? KeysIn<Element, Above | T>
          : [] | { [Key in keyof T & string]: [Key, ...KeysIn<T[Key], Above | T>] }[keyof T & string]
      : []

type Joined<Keys> = Keys extends [infer First extends string, ...infer Rest]
  ? Rest extends []
    ? First
    : `${First}.${Joined<Rest>}` | ([] extends Rest ? First : never)
  : string

type Split<Path> = Path extends string
  ? Path extends `${infer First}.${infer Rest}`
    ? [First, ...Split<Rest>]
    : [Path]
  : Path extends readonly string[]
    ? [...Path]
    : never

type Spelt<Keys> = Keys extends [] ? never : Joined<Keys> | Readonly<Keys>

/** Paths in a `T`, each a dotted string or a list of keys. They pass through arrays. */
export type Fields<T = AnyObject> = readonly (string extends keyof T ? string | readonly string[] : Spelt<KeysIn<T>>)[]

type Under<Keys, Key> = Keys extends [Key, ...infer Rest] ? Rest : never
type FirstOf<Keys> = Keys extends [infer First extends string, ...unknown[]] ? First : never

type Kept<T, Keys> = [] extends Keys
  ? T
  : T extends readonly (infer Element)[]
    ? Kept<Element, Keys>[]
    : T extends Date
      ? T
      : T extends object
        ? string extends keyof T
          ? [T[keyof T]] extends [string | undefined]
            ? { [Key in Joined<Keys>]?: T[keyof T] }
            : { [Key in FirstOf<Keys>]?: Kept<T[Key & keyof T], Under<Keys, Key>> }
          : { [Key in keyof T as Key & FirstOf<Keys>]: Kept<T[Key], Under<Keys, Key>> }
        : T

type Identity =
  | ['apiVersion']
  | ['kind']
  | ['metadata', 'name']
  | ['metadata', 'namespace']
  | ['metadata', 'uid']
  | ['metadata', 'resourceVersion']

/** What is left of a `T` with fields `F`. */
export type Selected<T, F extends Fields<T>> =
  Fields<T> extends F ? T : string extends F[number] ? T : Kept<T, Split<F[number]> | Identity>

/** `F` is inferred only when no type argument is given, and is `never` otherwise. */
export type Narrowed<T, F extends Fields<T>> = [F] extends [never] ? T : Selected<T, F>

/** A path in an option. Options that were typed with no `T` must still suit a call that gives one. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type FieldPath<T> = string extends keyof T ? any : Fields<Uninferred<T>>[number]

/** Lets a call infer its fields. */
export interface InferredFields<T, F> {
  fields?: F | Fields<Uninferred<T>>
}
