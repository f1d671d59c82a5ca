<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="{{ name }}" tests="{{ cases.len() }}" failures="{{ self.count("failure") }}" skipped="{{ self.count("skipped") }}">
{%- for (metric, element, text) in cases %}
  <testcase classname="{{ name }}" name="{{ metric }}">
    {%- if let Some(element) = element %}<{{ element }} message="{{ text }}"/>{% else %}<system-out>{{ text }}</system-out>{% endif -%}
  </testcase>
{%- endfor %}
  <system-out>{{ notes }}</system-out>
</testsuite>
