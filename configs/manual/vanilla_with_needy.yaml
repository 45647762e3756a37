# The standard manual and the needy modules' pages.
include_frontmatter: false
documents:
  - {id: Wires, source: ktanecontent, language: en}
  - {id: BigButton, source: ktanecontent, language: en}
  - {id: Keypad, source: ktanecontent, language: en}
  - {id: Simon, source: ktanecontent, language: en}
  - {id: WhosOnFirst, source: ktanecontent, language: en}
  - {id: Memory, source: ktanecontent, language: en}
  - {id: Morse, source: ktanecontent, language: en}
  - {id: Venn, source: ktanecontent, language: en}
  - {id: WireSequence, source: ktanecontent, language: en}
  - {id: Maze, source: ktanecontent, language: en}
  - {id: Password, source: ktanecontent, language: en}
  - {id: NeedyVentGas, source: ktanecontent, language: en}
  - {id: NeedyCapacitor, source: ktanecontent, language: en}
  - {id: NeedyKnob, source: ktanecontent, language: en}
  - {id: IndicatorWidget, source: ktanecontent, language: en}
  - {id: BatteryWidget, source: ktanecontent, language: en}
  - {id: PortWidget, source: ktanecontent, language: en}
