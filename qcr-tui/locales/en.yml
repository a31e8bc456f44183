action:
  app_exit: "Leave; the work goes on"
  app_interrupt: "Clear the draft, cancel, or (twice) leave"
  app_redraw: "Redraw"
  app_suspend: "Suspend"
  app_toggleTranscript: "The whole transcript, with search"
  chat_cancel: "Cancel the turn"
  chat_cycleMode: "Next approval mode"
  chat_externalEditor: "Edit the draft in $EDITOR"
  chat_modelPicker: "Choose a model"
  chat_newline: "New line; so does \\ then enter"
  chat_queue: "Queue the draft for the next turn"
  chat_sessions: "All sessions"
  chat_submit: "Send; during a turn, steer it"
  history_next: "Next prompt"
  history_previous: "Earlier prompt, or take back a queued one"
  history_search: "Search earlier prompts"

chat:
  again_to_leave: "Press ctrl+c again to leave"
  draft_saved: "Your draft is in the prompt history."
  earlier: "Earlier messages are in the transcript (by default ctrl+o)."
  left_idle: "To pick this session up again:"
  left_running: "The work goes on. To come back:"
  nothing_to_compact: "There is nothing to compact yet."
  pick_history: "Earlier prompts"
  pick_mode: "What may qcr do without asking?"
  placeholder: "Ask anything · / commands · @ files · ! shell"
  placeholder_busy: "Type to steer this turn"
  placeholder_waiting: "Answer above, or type a message"
  queued: "queued:"
  steering: "steering:"
  thinking: "Thinking"
  working: "Working"

command:
  clear: "Start a fresh session"
  compact: "Summarise the history to free context"
  cost: "Tokens and cost of this session"
  detach: "Leave, and let the work go on"
  help: "Commands and keys"
  mode: "Choose what needs your approval"
  model: "Choose a model or a provider"
  plan: "Plan read-only, then ask to go ahead"
  quit: "The same as /detach"
  sessions: "Every session, live"
  title: "Name this session"

cost:
  context: "Context"
  context_tokens: "%{count} of %{window} tokens"
  cost: "Cost"
  input: "Input"
  input_tokens: "%{count} tokens (cache: %{read} read, %{written} written)"
  nothing: "nothing yet"
  output: "Output"
  output_tokens: "%{count} tokens (%{reasoning} reasoning)"
  title: "This session"
  unknown: "unknown: qcr has no price for a model that was used"

daemon:
  stopped: "qcrd was stopped. Your next request starts it again."

dashboard:
  active: "Active"
  cost: "Cost"
  empty: "There are no sessions yet."
  loading: "Loading…"
  new: "New session in %{directory}"
  new_placeholder: "What should it do? Leave empty to open a chat."
  project: "Project"
  running: "%{count} running"
  session: "Session"
  state: "State"
  title: "sessions"
  waiting: "%{count} waiting for you"

editor:
  failed: "%{editor} ended with %{status}, so the draft is unchanged. Set VISUAL or EDITOR to use another editor."
  unusable: "Cannot pass the draft to your editor: %{cause}. Check that TMPDIR is writable."

event:
  allowed_for_session: "Allowed for the rest of this session"
  attached: "attached %{files}"
  cancelled: "Cancelled"
  compacted: "Compacted: the model now sees a summary. The transcript keeps everything."
  cut_off: "(cut off)"
  discarded: "The unfinished reply above was discarded."
  length: "The reply reached the model's output limit."
  mode: "Mode: %{name}"
  model: "Model: %{name}"
  provider: "Provider: %{name}"
  refusal: "The model declined to go on."
  retry: "Trying again in %{wait}: %{reason}"
  title: "Title: %{name}"
  worked: "Done in %{time}"

help:
  commands: "Commands"
  file: "Attach a file, a folder or an image"
  keys: "Keys"
  shell: "Run it yourself; the model sees the output"

hint:
  answer: "to answer"
  answer_first: "to answer; your draft stays"
  attach: "attach"
  back: "back"
  cancel: "cancel"
  cancel_turn: "cancel the turn"
  choose: "choose"
  detach: "detach"
  end: "end"
  filter: "filter"
  more: "more"
  new: "new"
  newer: "newer"
  older: "older"
  search: "search"
  send: "send"
  top: "top"
  withdraw: "take back"

history:
  unusable: "Cannot use the prompt history in %{path}: %{cause}. Fix or remove that file."

keys:
  not_a_key: "\"%{keys}\" is not a key; write it like \"ctrl+k\" or \"ctrl+x ctrl+e\""
  reserved: "\"%{keys}\" cannot be rebound; choose another key"
  unknown: "there is no \"%{name}\"; did you mean \"%{nearest}\"?"
  unreadable: "%{cause}; the default keys apply until it is valid JSON in UTF-8"

mistake:
  mode: "There is no mode \"%{name}\". Choose one of: %{modes}."
  unknown: "There is no /%{name}. Did you mean /%{nearest}? To send it as a prompt, put a space before it."
  usage: "Write it as: %{usage}"

mode:
  auto: "Edit files and run commands freely"
  read-only: "Read only; refuse edits and commands"
  suggest: "Read; ask before edits and commands"

notify:
  done: "Done"
  stopped: "Stopped early"
  waiting: "Needs you"

pager:
  loading: "Reading earlier history…"
  no_match: "No more matches"
  search: "Search the whole history"
  title: "Transcript"
  waiting: "A question waits in the chat"

picker:
  count: "%{count} in all"
  filter: "Type to filter"
  nothing: "Nothing matches."

question:
  approval: "Allow %{tool}? It %{reason}."
  "no": "No, and say why"
  pause: "Go on with this turn?"
  pause_keys: "Yes, with this shell's environment"
  pause_no: "No, stop here"
  pause_yes: "Yes, go on"
  plan: "Carry out this plan?"
  plan_no: "No, and say what to change"
  plan_yes: "Yes, go ahead"
  reason: "What should it do instead? (optional)"
  rows: "Lines %{first}–%{last} of %{count}"
  session: "Yes, and for this session: %{scope}"
  unknown: "This question needs a newer qcr to show it."
  "yes": "Yes, once"

setup:
  add_provider: "Another provider…"
  address: "The address of %{provider}"
  has_key: "set up"
  has_variable: "key in %{name}"
  key: "Your key for %{provider}"
  key_optional: "Leave empty if the server needs none"
  key_placeholder: "Paste it here"
  key_storage: "It is saved in a file that only you can read."
  login: "To sign in to %{provider}, open this page and enter the code"
  needs_key: "needs a key"
  own_server: "your own server"
  pick_model: "Choose a model, for this session and new ones"
  pick_provider: "Choose a provider"
  price: "$%{input} in, $%{output} out per 1M"
  running: "running at %{address}"
  sign_in: "sign in with a browser"
  typed_model: "use this name with %{provider}"
  waiting: "Looking…"
  welcome: "Welcome to qcr. It needs a model to work with; /model changes it later."

state:
  damaged: "✗ damaged"
  done: "✓ done"
  failed: "✗ failed"
  idle: "· idle"
  running: "○ running"
  stopped: "⊘ stopped"
  waiting: "● needs you"

status:
  clients: "%{count} clients"
  context: "%{used} context"
  tokens: "%{count} tokens"

text:
  lines: "%{count} lines"
  more: "… %{count} more lines"
