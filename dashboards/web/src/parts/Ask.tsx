import { useId } from "react";

interface Props {
  label: string;
  initial?: string;
  suggestions?: string[];
  /** Suggestions that only begin an answer. */
  openers?: string[];
  onType?: (text: string) => void;
  onAnswer: (text: string) => void;
}

/** A text box that is answered with Enter, or by picking a suggestion. */
export function Ask({ label, initial, suggestions = [], openers = [], onType, onAnswer }: Props) {
  const list = useId();
  return (
    <form key={initial} action={(form) => onAnswer(String(form.get("text")).trim())}>
      <input
        name="text"
        aria-label={label}
        placeholder={label}
        defaultValue={initial}
        autoComplete="off"
        list={list}
        onChange={({ target, nativeEvent }) => {
          onType?.(target.value);
          const { inputType = "insertReplacementText" } = nativeEvent as InputEvent;
          if (inputType === "insertReplacementText" && suggestions.includes(target.value)) target.form?.requestSubmit();
        }}
      />
      <datalist id={list}>
        {[...openers, ...suggestions].map((suggestion) => (
          <option key={suggestion} value={suggestion} />
        ))}
      </datalist>
    </form>
  );
}
