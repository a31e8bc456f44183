action:
  app_exit: "离开，任务继续运行"
  app_interrupt: "清空草稿、取消，或（连按两次）离开"
  app_redraw: "重绘屏幕"
  app_suspend: "挂起"
  app_toggleTranscript: "完整记录，可搜索"
  chat_cancel: "取消本轮"
  chat_cycleMode: "切换审批模式"
  chat_externalEditor: "在 $EDITOR 中编辑草稿"
  chat_modelPicker: "选择模型"
  chat_newline: "换行；也可输入 \\ 再按 enter"
  chat_queue: "将草稿排入下一轮"
  chat_sessions: "所有会话"
  chat_submit: "发送；任务进行中则补充指示"
  history_next: "下一条历史"
  history_previous: "上一条历史，或撤回排队的消息"
  history_search: "搜索历史输入"

chat:
  again_to_leave: "再按一次 ctrl+c 离开"
  draft_saved: "草稿已存入输入历史。"
  earlier: "更早的消息见完整记录（默认 ctrl+o）。"
  left_idle: "继续此会话："
  left_running: "任务仍在继续。返回方式："
  nothing_to_compact: "还没有可压缩的内容。"
  pick_history: "历史输入"
  pick_mode: "qcr 无需询问即可做什么？"
  placeholder: "输入任务 · / 命令 · @ 文件 · ! 终端命令"
  placeholder_busy: "输入内容以补充指示"
  placeholder_waiting: "请在上方作答，或输入消息"
  queued: "排队中："
  steering: "待送达："
  thinking: "思考中"
  working: "处理中"

command:
  clear: "开始新会话"
  compact: "总结历史以释放上下文"
  cost: "本会话的 token 用量与费用"
  detach: "离开，任务继续运行"
  help: "命令与快捷键"
  mode: "选择哪些操作需要批准"
  model: "选择模型或服务商"
  plan: "以只读方式制定计划，再请你批准"
  quit: "同 /detach"
  sessions: "实时查看所有会话"
  title: "为本会话命名"

cost:
  context: "上下文"
  context_tokens: "%{count} / %{window} token"
  cost: "费用"
  input: "输入"
  input_tokens: "%{count} token（缓存：读取 %{read}，写入 %{written}）"
  nothing: "暂无"
  output: "输出"
  output_tokens: "%{count} token（推理 %{reasoning}）"
  title: "本会话"
  unknown: "未知：qcr 没有所用模型的价格"

daemon:
  stopped: "qcrd 已停止。下一次请求会重新启动它。"

dashboard:
  active: "最近活动"
  cost: "费用"
  empty: "还没有会话。"
  loading: "加载中…"
  new: "在 %{directory} 新建会话"
  new_placeholder: "要做什么？留空则打开对话。"
  project: "项目"
  running: "%{count} 个运行中"
  session: "会话"
  state: "状态"
  title: "会话"
  waiting: "%{count} 个等你处理"

editor:
  failed: "%{editor} 异常结束（%{status}），草稿未改动。可设置 VISUAL 或 EDITOR 改用其他编辑器。"
  unusable: "无法把草稿交给编辑器：%{cause}。请检查 TMPDIR 是否可写。"

event:
  allowed_for_session: "本会话内不再询问"
  attached: "已附加 %{files}"
  cancelled: "已取消"
  compacted: "已压缩：模型此后看到的是摘要，完整记录仍全部保留。"
  cut_off: "（已中断）"
  discarded: "上面未完成的回复已作废。"
  length: "回复已达到模型的输出上限。"
  mode: "模式：%{name}"
  model: "模型：%{name}"
  provider: "服务商：%{name}"
  refusal: "模型拒绝继续。"
  retry: "%{wait} 后重试：%{reason}"
  title: "标题：%{name}"
  worked: "用时 %{time}"

help:
  commands: "命令"
  file: "附加文件、目录或图片"
  keys: "快捷键"
  shell: "自己运行命令，模型可看到输出"

hint:
  answer: "作答"
  answer_first: "作答，草稿保留"
  attach: "进入"
  back: "返回"
  cancel: "取消"
  cancel_turn: "取消本轮"
  choose: "确认"
  detach: "离开"
  end: "末尾"
  filter: "筛选"
  more: "下翻"
  new: "新建"
  newer: "较新"
  older: "较早"
  search: "搜索"
  send: "发送"
  top: "开头"
  withdraw: "撤回"

history:
  unusable: "无法使用输入历史 %{path}：%{cause}。请修复或删除该文件。"

keys:
  not_a_key: "“%{keys}”不是按键；请写成 \"ctrl+k\" 或 \"ctrl+x ctrl+e\" 的形式"
  reserved: "“%{keys}”不能重新绑定；请换一个按键"
  unknown: "没有“%{name}”；是否想写“%{nearest}”？"
  unreadable: "%{cause}；改为有效的 UTF-8 JSON 之前将使用默认按键"

mistake:
  mode: "没有“%{name}”模式。可选：%{modes}。"
  unknown: "没有 /%{name} 命令。是否想用 /%{nearest}？若要作为消息发送，请在开头加一个空格。"
  usage: "用法：%{usage}"

mode:
  auto: "自行修改文件、运行命令"
  read-only: "只读，拒绝修改和命令"
  suggest: "可读取；修改和运行命令前先询问"

notify:
  done: "已完成"
  stopped: "已提前停止"
  waiting: "等你处理"

pager:
  loading: "正在读取更早的记录…"
  no_match: "没有更多匹配"
  search: "搜索全部记录"
  title: "完整记录"
  waiting: "对话中有问题等你处理"

picker:
  count: "共 %{count} 项"
  filter: "输入以筛选"
  nothing: "没有匹配项。"

question:
  approval: "允许 %{tool} 吗？（%{reason}）"
  "no": "不允许，并说明原因"
  pause: "继续本轮吗？"
  pause_keys: "继续，并使用当前终端的环境变量"
  pause_no: "不继续，到此为止"
  pause_yes: "继续"
  plan: "执行这个计划吗？"
  plan_no: "不执行，并说明要改什么"
  plan_yes: "执行"
  reason: "希望它怎么做？（可不填）"
  rows: "第 %{first}–%{last} 行，共 %{count} 行"
  session: "允许，且本会话内不再询问：%{scope}"
  unknown: "需要更新版本的 qcr 才能显示这个问题。"
  "yes": "允许一次"

setup:
  add_provider: "其他服务商…"
  address: "%{provider} 的地址"
  has_key: "已配置"
  has_variable: "密钥来自 %{name}"
  key: "%{provider} 的密钥"
  key_optional: "服务器不需要密钥则留空"
  key_placeholder: "在此粘贴"
  key_storage: "密钥保存在只有你能读取的文件中。"
  login: "要登录 %{provider}，请打开此页面并输入代码"
  needs_key: "需要密钥"
  own_server: "自建服务器"
  pick_model: "选择模型（用于本会话及新会话）"
  pick_provider: "选择服务商"
  price: "每百万 token 输入 $%{input}，输出 $%{output}"
  running: "正在 %{address} 运行"
  sign_in: "通过浏览器登录"
  typed_model: "在 %{provider} 使用此名称"
  waiting: "查找中…"
  welcome: "欢迎使用 qcr。请先选择一个模型，之后可用 /model 更改。"

state:
  damaged: "✗ 已损坏"
  done: "✓ 已完成"
  failed: "✗ 失败"
  idle: "· 空闲"
  running: "○ 运行中"
  stopped: "⊘ 已停止"
  waiting: "● 等你处理"

status:
  clients: "%{count} 个客户端"
  context: "上下文 %{used}"
  tokens: "%{count} token"

text:
  lines: "%{count} 行"
  more: "… 另有 %{count} 行"
