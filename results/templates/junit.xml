<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="{{ name }}" tests="{{ cases.len() }}" failures="{{ self.count("failure") }}" skipped="{{ self.count("skipped") }}">
{%- for case in cases %}
  <testcase classname="{{ name }}" name="{{ case.name }}">
    {%- if let Some(element) = case.element %}<{{ element }} message="{{ case.message }}"/>{% else %}<system-out>{{ case.message }}</system-out>{% endif -%}
  </testcase>
{%- endfor %}
  <system-out>{{ notes }}</system-out>
</testsuite>
