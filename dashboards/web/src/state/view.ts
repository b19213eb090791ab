/** A view's state is its query string, so that any view can be bookmarked, shared and gone back to. */
import { useLocation, useSearch } from "wouter";
import { queryString } from "../api/client";

type Values = Record<string, string | number | string[] | null | undefined>;

export const href = (path: string, values: Values = {}) => path + queryString(values);

export function useView() {
  const [path, navigate] = useLocation();
  useSearch();
  // The router's copy is already decoded once, which would spoil a value that has a % in it.
  const params = new URLSearchParams(location.search);
  const current = Object.fromEntries([...params.keys()].map((name) => [name, params.getAll(name)]));
  const link = (changes: Values) => href(path, { ...current, ...changes });
  return {
    get: (name: string) => params.get(name) ?? undefined,
    all: (name: string) => params.getAll(name),
    /** One of `choices`; the first is the default. */
    choice: <Choice extends string>(name: string, choices: readonly [Choice, ...Choice[]]) =>
      choices.find((each) => each === params.get(name)) ?? choices[0],
    link,
    set: (changes: Values) => navigate(link(changes)),
  };
}

export const toggled = (values: string[], value: string) =>
  values.includes(value) ? values.filter((each) => each !== value) : [...values, value];
